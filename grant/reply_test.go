package grant_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/grant"
)

func TestAReplyTellsTheVisitorNothingOfWhyItWasExcluded(t *testing.T) {
	w := newWorld(t, willing)
	reply := func(kind string, body any) (envelope.Payload, error) {
		return w.Reply(ctx, must(envelope.Limits{}.Verify(ctx, w.config.Verifier, w.seal(w.uni, kind, body), envelope.Onlooker)))
	}
	v := w.offer().joins()
	require.Equal(t, "fragment", must(reply("compute", v.computation())).Kind)
	v.revoke()
	p := must(reply("compute", v.computation()))
	require.Equal(t, "excluded", p.Kind)
	require.Contains(t, p.Body.(grant.Exclusion).Why, "revoked")
	require.JSONEq(t, `{"study":"`+string(v.Study)+`","why":"this grant gives no answer"}`, string(must(json.Marshal(p.Body))))

	_, err := reply("agreement", object{"agreement": v.uid()})
	require.ErrorIs(t, err, envelope.Malformed)
	require.NotContains(t, err.Error(), "revoked")
	_, err = reply("export", nil)
	require.ErrorContains(t, err, "unknown kind")
	_, err = w.Reply(ctx, nil)
	require.ErrorContains(t, err, "no message")
}

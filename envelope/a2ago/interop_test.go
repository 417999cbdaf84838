package a2ago_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/envelope"
	"github.com/lake-go/lake/laketest"
)

// bargainingHouse starts a real house, which counters any research offer under 4 dollars.
func bargainingHouse(t *testing.T) (*laketest.Lake, *card.Identity) {
	const rules = "owner: stan\nnegotiation: {counter: true}\nrules: [{decision: join, allow_fields: [age_band], min_price_usd: 4}]\n"
	lake := laketest.New(t, laketest.Config{Houses: 1, NoNode: true, House: func(int) laketest.HouseConfig { return laketest.HouseConfig{Rules: rules} }})
	return lake, lake.Houses[0].Identity
}

func offer(requester string) object {
	return object{"offer": object{
		"id": "o1", "requester": requester, "purpose": "research", "fields": []string{"age_band"}, "retention": "none", "priceUsd": 2.5, "note": awkward,
	}}
}

var countered = object{"kind": "decision", "offerId": "o1", "decision": "counter", "counter": object{"fields": []any{"age_band"}, "priceUsd": 4.0}}

func TestA2AGoVerifiesOurHousesCardAndSendsItAnOffer(t *testing.T) {
	lake, house := bargainingHouse(t)
	resolve := func(key card.Signer) (*a2a.AgentCard, error) {
		keys := a2acrypto.KeyResolverFunc(func(context.Context, string) (crypto.PublicKey, error) { return key.Public(), nil })
		resolver := agentcard.Resolver{Client: lake.Verifier.Client(), Verifier: a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: keys})}
		return resolver.Resolve(t.Context(), card.URL(house.Card().Profile().Endpoint))
	}
	_, err := resolve(card.GenerateKey())
	require.ErrorIs(t, err, a2acrypto.ErrVerificationFailed)
	theirs, err := resolve(house)
	require.NoError(t, err)
	client, err := a2aclient.NewFromCard(t.Context(), theirs, a2aclient.WithJSONRPCTransport(lake.Verifier.Client()))
	require.NoError(t, err)

	me := newAgent(t, lake.Verifier, "https://go.example", nil).Config().Identity
	data, err := envelope.Seal(t.Context(), me, envelope.Header{At: lake.Verifier.Now()}, envelope.Payload{Kind: "offer", Body: offer("go.example")})
	require.NoError(t, err)
	request := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(json.RawMessage(data)))}
	_, err = client.SendMessage(t.Context(), request)
	require.ErrorIs(t, err, a2a.ErrExtensionSupportRequired)
	result, err := client.SendMessage(a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{a2a.SvcParamExtensions: {card.Extension}}), request)
	require.NoError(t, err)

	data, err = json.Marshal(result.(*a2a.Message).Parts[0].Data())
	require.NoError(t, err)
	reply, err := envelope.Limits{}.Verify(t.Context(), lake.Verifier, data, me.Card().Key().Thumbprint())
	require.NoError(t, err)
	require.Equal(t, house.Card().Key(), reply.From().Key())
	var body object
	require.NoError(t, reply.Decode(&body))
	require.Subset(t, body, countered)
}

// javaScript returns a command that runs testdata/peer.mjs.
func javaScript(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	modules := os.Getenv("LAKE_NODE_MODULES")
	if modules == "" {
		t.Skip("needs Node and @a2a-js/sdk: copy envelope/a2ago/testdata/package.json to a folder, run npm install there, and set LAKE_NODE_MODULES to its node_modules")
	}
	require.DirExists(t, filepath.Join(modules, "@a2a-js", "sdk"), "LAKE_NODE_MODULES is set, but lacks @a2a-js/sdk")
	cmd := exec.CommandContext(t.Context(), "node", append([]string{filepath.Join("testdata", "peer.mjs")}, args...)...)
	cmd.Stderr = t.Output()
	return cmd
}

func TestTheJavaScriptSDKVerifiesOurHousesCardAndSendsItAnOffer(t *testing.T) {
	cmd := javaScript(t, "call")
	_, house := bargainingHouse(t)
	payload := offer("js.example")
	payload["kind"] = "offer"
	input, err := json.Marshal(payload)
	require.NoError(t, err)
	cmd.Args, cmd.Stdin = append(cmd.Args, card.URL(house.Card().Profile().Endpoint)), bytes.NewReader(input)
	printed, err := cmd.Output()
	require.NoError(t, err)
	var body object
	require.NoError(t, json.Unmarshal(printed, &body), string(printed))
	require.Subset(t, body, countered)
}

func TestOurClientsCallAServerBuiltOnTheJavaScriptSDK(t *testing.T) {
	cmd := javaScript(t, "serve")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer func() {
		require.NoError(t, stdin.Close())
		require.NoError(t, cmd.Wait())
	}()
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	callEcho(t, sandbox(t), strings.TrimSpace(url))
}

package gcd_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd"
	"github.com/lake-go/lake/gcd/keri"
)

// awkward is text that JSON encoders disagree about.
const awkward = "é — <&> \u2028 \x7f \x01 \"\\/ 😀"

// signify runs testdata/peer.mjs, and decodes what it prints into out.
func signify(t *testing.T, command string, input []byte, out any) error {
	t.Helper()
	modules := os.Getenv("LAKE_NODE_MODULES")
	if modules == "" {
		t.Skip("needs Node and signify-ts: copy gcd/testdata/package.json to a folder, run npm install there, and set LAKE_NODE_MODULES to its node_modules")
	}
	require.DirExists(t, filepath.Join(modules, "signify-ts"), "LAKE_NODE_MODULES is set, but lacks signify-ts")
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "node", filepath.Join("testdata", "peer.mjs"), command)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	printed, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	return json.Unmarshal(printed, out)
}

func TestSignifyConfirmsWhatWeIssue(t *testing.T) {
	org, manager := newParty(t), newParty(t)
	a, b, c, d := card.GenerateKey(), card.GenerateKey(), card.GenerateKey(), card.GenerateKey()
	halves := keri.Threshold{Weights: [][]string{{"1/2", "1/2", "1/2"}}}
	require.NoError(t, org.Rotate(t.Context(), keri.Keys{
		Signers: []card.Signer{d, org.next}, Next: []ed25519.PublicKey{a.Public(), b.Public(), c.Public()}, NextThreshold: halves,
	}))
	require.NoError(t, org.Rotate(t.Context(), keri.Keys{Signers: []card.Signer{c, a}, Next: []ed25519.PublicKey{b.Public()}}))
	terms := everything()
	terms.Facet.Role = awkward
	g := manager.delegate(t, terms, org.delegate(t, authorising(manager, gcd.Constraints{})))
	require.NoError(t, manager.Revoke(t.Context(), g.id, now))
	stream := manager.Export()

	var confirmed struct{ SAIDs, Signatures int }
	require.NoError(t, signify(t, "check", stream, &confirmed))
	require.Equal(t, read(t, stream).Signatures(), confirmed.Signatures)
	require.Equal(t, 9+5+2+3, confirmed.SAIDs, "key events, registry events, credentials and their blocks")

	altered := bytes.Replace(stream, []byte("25 CHF"), []byte("95 CHF"), 1)
	require.ErrorContains(t, signify(t, "check", altered, &confirmed), "does not confirm the SAID")
}

func TestWeVerifyWhatSignifyIssues(t *testing.T) {
	terms, err := json.Marshal(map[string]any{"schema": gcd.Schema, "rules": gcd.BaselineRules, "attributes": map[string]any{
		"i": agent, "facet": map[string]any{"role": awkward}, "constraints": map[string]any{"monetaryLimit": "25 CHF"},
	}})
	require.NoError(t, err)
	var theirs struct{ Issuer, Issued, Revoked string }
	require.NoError(t, signify(t, "issue", terms, &theirs))

	d := grant{stream: []byte(theirs.Issued)}.verify(t)
	require.Equal(t, awkward, d.Credential().Terms().Facet.Role)
	require.Equal(t, "unrevoked as of event 3", d.Chain()[0].Status())
	trust := gcd.Roots(keri.AID(theirs.Issuer))
	require.NoError(t, d.Evaluate(trust, signed(gcd.Request{Amount: "24 CHF"})).Err())
	require.ErrorIs(t, d.Evaluate(trust, signed(gcd.Request{Amount: "26 CHF"})).Err(), gcd.ErrDenied)

	_, err = gcd.Verify([]byte(theirs.Revoked), keri.Limits{})
	require.ErrorIs(t, err, keri.ErrRevoked)
}

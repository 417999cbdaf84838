package keri_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lake-go/lake/card"
	"github.com/lake-go/lake/gcd/keri"
)

func signers(keys ...key) (list []card.Signer) {
	for _, k := range keys {
		list = append(list, k.signer())
	}
	return list
}

func publics(keys ...key) (list []ed25519.PublicKey) {
	for _, k := range keys {
		list = append(list, k.public())
	}
	return list
}

func TestARestoredControllerCarriesOn(t *testing.T) {
	ctx := t.Context()
	c, id := issuer(t, 1)
	require.NoError(t, c.Rotate(ctx, keri.Single(key(2).signer(), key(3).public())))

	_, err := keri.Restore(c.Export(), file, c.AID(), key(1).signer())
	require.ErrorContains(t, err, "holds no current key")
	_, err = keri.Restore(c.Export(), file, icp(9).aid())
	require.ErrorContains(t, err, "lacks the key event log")
	witnessed := icp(1, "b", texts("B", 7))
	_, err = keri.Restore([]byte(witnessed.by(1)), file, witnessed.aid())
	require.ErrorIs(t, err, errors.ErrUnsupported)

	restored, err := keri.Restore(c.Export(), file, c.AID(), key(2).signer())
	require.NoError(t, err)
	require.Equal(t, c.Export(), restored.Export())
	second := issue(t, restored)
	for range 2 {
		require.NoError(t, restored.Revoke(ctx, id, now))
	}
	s := verified(t, restored.Export())
	first, _ := s.Credential(id)
	require.True(t, first.Revoked())
	live, _ := s.Credential(second)
	require.Equal(t, "unrevoked as of event 5", live.Status())

	require.ErrorIs(t, c.Import(s), keri.ErrStale, "the original is now behind")
	issue(t, c)
	require.ErrorIs(t, c.Import(s), keri.ErrDuplicity)
}

func TestALostSigningKeyIsReplacedByTheNext(t *testing.T) {
	c, id := issuer(t, 1)
	c, err := keri.Restore(c.Export(), file, c.AID())
	require.NoError(t, err)
	require.ErrorContains(t, c.Revoke(t.Context(), id, now), "0 signatures")
	require.NoError(t, c.Rotate(t.Context(), keri.Single(key(2).signer(), key(3).public())))
	require.NoError(t, c.Revoke(t.Context(), id, now))
}

func TestEachExportShowsOnlyWhatItShould(t *testing.T) {
	c, id := issuer(t, 1)
	issue(t, c)
	require.Len(t, verified(t, c.Export()).Credentials(), 2)
	require.Len(t, verified(t, present(t, c, id)).Credentials(), 1)
	require.Empty(t, verified(t, c.ExportLog()).Credentials())
	require.Equal(t, 4, verified(t, c.ExportLog()).Signatures())
	_, err := c.Present(schema)
	require.ErrorContains(t, err, "no record")
}

func TestSeveralKeysRotateInPart(t *testing.T) {
	c, err := keri.Incept(t.Context(), keri.Keys{
		Signers: signers(1, 2), Threshold: keri.Threshold{Count: 1},
		Next: publics(3, 4, 5), NextThreshold: keri.Threshold{Weights: [][]string{{"1/2", "1/2", "1/2"}}},
	})
	require.NoError(t, err)
	require.ErrorContains(t, c.Rotate(t.Context(), keri.Single(key(5).signer(), key(6).public())), "threshold of next keys")
	require.NoError(t, c.Rotate(t.Context(), keri.Keys{
		Signers: signers(5, 9, 3), Threshold: keri.Threshold{Weights: [][]string{{"1", "1"}, {"1"}}}, Final: true,
	}))
	s := verified(t, c.ExportLog())
	require.True(t, s.Controls(c.AID(), publics(9, 3)...))
	require.False(t, s.Controls(c.AID(), publics(5, 9)...))
	_, err = c.OpenRegistry(t.Context())
	require.ErrorContains(t, err, "the log has ended")
}

func TestUnsoundKeysAreRefused(t *testing.T) {
	for cause, keys := range map[string]keri.Keys{
		"set either Keys.Next":     {Signers: signers(1)},
		"no keys":                  {Next: publics(2)},
		"a signer is nil":          keri.Single(nil, key(2).public()),
		"next key":                 keri.Single(key(1).signer(), make([]byte, 32)),
		"is also a signer":         keri.Single(key(1).signer(), key(1).public()),
		"both a count and weights": {Signers: signers(1), Next: publics(2), Threshold: keri.Threshold{Count: 1, Weights: [][]string{{"1"}}}},
		"does not suit 1 keys":     {Signers: signers(1), Next: publics(2), NextThreshold: keri.Threshold{Count: 2}},
	} {
		_, err := keri.Incept(t.Context(), keys)
		require.ErrorIs(t, err, keri.ErrInvalid, cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestAFailedCallChangesNothing(t *testing.T) {
	c, id := issuer(t, 1)
	before := c.Export()
	for cause, d := range map[string]keri.Draft{
		"needs attributes":       {Schema: schema},
		"field s":                {Attributes: []byte(`{}`)},
		"has no registry":        {Schema: schema, Attributes: []byte(`{}`), Registry: schema},
		"malformed JSON":         {Schema: schema, Attributes: []byte(`{"a":1,"a":2}`)},
		"not an object":          {Schema: schema, Attributes: []byte(`[]`)},
		"not a CESR value":       {Schema: schema, Attributes: []byte(`"x"`)},
		"not a small integer":    {Schema: schema, Attributes: []byte(`{"a":[true,-3,1.0]}`)},
		"is an integer":          {Schema: schema, Attributes: []byte(`{"a":{"7":null}}`)},
		"which the stream lacks": {Schema: schema, Attributes: []byte(`{}`), Edges: fmt.Appendf(nil, `{"up":{"n":%q}}`, schema)},
	} {
		_, err := c.Issue(t.Context(), d, now)
		require.ErrorContains(t, err, cause)
	}
	require.ErrorContains(t, c.Revoke(t.Context(), schema, now), "no record of issuing")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.Issue(cancelled, keri.Draft{Schema: schema, Attributes: []byte(`{}`)}, now)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, c.Revoke(cancelled, id, now), context.Canceled)
	require.ErrorIs(t, c.Rotate(cancelled, keri.Single(key(2).signer(), key(3).public())), context.Canceled)
	require.Equal(t, before, c.Export())

	bare, err := keri.Incept(t.Context(), keri.Single(key(5).signer(), key(6).public()))
	require.NoError(t, err)
	require.NoError(t, bare.Import(verified(t, before)))
	_, err = bare.Issue(t.Context(), keri.Draft{Schema: schema, Attributes: []byte(`{}`)}, now)
	require.ErrorContains(t, err, "open a registry")
	require.ErrorContains(t, bare.Revoke(t.Context(), id, now), "no record of issuing")
}

func TestConcurrentIssuingNeverForks(t *testing.T) {
	c, _ := issuer(t, 1)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if _, err := c.Issue(t.Context(), keri.Draft{Schema: schema, Attributes: []byte(`{}`)}, now); err != nil {
				t.Error(err, c.AID())
			}
		})
	}
	wg.Wait()
	require.Len(t, verified(t, c.Export()).Credentials(), 9)
}

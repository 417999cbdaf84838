// Package keri reads and writes as much of KERI as it takes to tell who issued
// a credential, and whether they have revoked it.
//
// An identifier ([AID]) owns a key event log: numbered JSON events, each naming
// the digest ([SAID]) of the one before. The first lists the signing keys, and
// commits to the digests of the next ones. A rotation reveals those and commits
// to others, so the identifier outlives its keys and a stolen signing key cannot
// take it over. The other events, interactions, only carry seals: digests of
// things that the identifier stands behind.
//
// A credential (an ACDC) is not signed. Its issuance is an event in a registry,
// and the issuer's log seals that event. So it is with its revocation:
//
//	key event log   icp ─── ixn ─── ixn ─── rot ─── ixn
//	                         │       │               │ seals
//	registry                vcp     iss ─────────── rev
//	                                 │ names
//	credential                      ACDC
//
// All of this travels as one CESR stream of text. [Verify] checks a stream by
// itself: thresholds, witnesses' receipts, delegated identifiers, recovery,
// seals and the edges between credentials. A presenter can still leave off the
// end of a log, which is why a credential is only ever "unrevoked as of event
// n". A [Memory] keeps the latest log seen, and refuses an earlier one or a fork.
//
// A [Controller] writes: [Incept], then rotate, open a registry, issue, revoke
// and export.
//
// The subset is version 1.0 in JSON, with Ed25519, BLAKE3-256 and registries
// without backers. Anything else is refused with [errors.ErrUnsupported].
package keri

// Package gcd issues, verifies and evaluates GCD (generalised cooperative
// delegation) credentials, version 2.0.1: statements by one party of what
// another may do on its behalf. It can be used without the rest of the Lake.
//
// A GCD names a delegate and lists [Constraints], such as goals, kinds of act,
// a sum of money and a period. A request must satisfy every constraint, by
// matching any one of its entries. An absent constraint imposes nothing. A
// delegate that may authorise others can issue GCDs that rest on its own, and
// then a request must satisfy the whole chain.
//
// There are three steps:
//
//   - The delegator calls [Issue], and hands the delegate a CESR stream: the
//     credential, with the key event logs that prove it (see package keri).
//   - Whoever the delegate deals with gives that stream to a [Verifier], which
//     returns a [Delegation] if it is authentic, unrevoked and from a trusted
//     root.
//   - [Delegation.Evaluate] holds it against a [Request], and answers allow,
//     deny or needs-human, with a reason for each field.
//
// A stream is not a bearer token. The delegate signs each act with its own key,
// by whatever protocol is in use, and the request names the keys that signed.
//
// Everything fails closed. A fact that the request leaves out, an unknown
// constraint or governance framework, and an undisclosed block all deny.
//
// [Parse] reads a credential without its logs, and [Credential.Describe] puts
// one into plain words.
package gcd

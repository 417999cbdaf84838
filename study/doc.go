// Package study is the Lake's study (§7): a declaration, not code, of up to four
// yes/no questions, and the table that the houses' answers add up to.
//
// A visitor makes one with [New]. Its [ID] is the digest of its canonical JSON,
// so the approvals, certificates and grants that name it hold for no other. A
// house reads it with [Parse], checks it against its vocabulary with
// [Study.Check], and shows its owner [Study.Describe], which uses none of the
// sender's names.
//
// With k predicates there are 2^k cells, and predicate i is bit i of a cell's
// number:
//
//	cell 0   not over 60 · not on drug X
//	cell 1       over 60 · not on drug X
//	cell 2   not over 60 ·     on drug X
//	cell 3       over 60 ·     on drug X
//
// [Study.Answer] finds the owner's cell and hides it in a [Fragment], one noisy
// bit for each cell. That fragment is all that leaves the house.
//
// The visitor adds fragments to a [Table], which takes the noise out of the
// sums. Besides the cells it gives a [Table.Total] over any [Group], a
// [Table.Rate] within one, and the [Table.Difference] between two groups' rates.
// Each comes with a 95% interval, which covers the randomisation alone: it says
// nothing of how the houses that answered differ from everyone else.
//
// The package does no I/O.
package study

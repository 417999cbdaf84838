package turtle

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ValidIRI reports whether Turtle can carry iri, which may be relative.
func ValidIRI(iri string) bool {
	return utf8.ValidString(iri) && !strings.ContainsFunc(iri, bannedInIRI)
}

func bannedInIRI(r rune) bool {
	switch r {
	case '<', '>', '"', '{', '}', '|', '^', '`', '\\':
		return true
	}
	return r <= ' '
}

// AppendIRI appends iri in angle brackets. One that fails [ValidIRI] cannot
// break out of them, but no parser will read it back.
func AppendIRI(b []byte, iri string) []byte {
	b = append(b, '<')
	for _, r := range iri {
		b = appendRune(b, r, bannedInIRI(r))
	}
	return append(b, '>')
}

// AppendString appends s as a quoted string, on one line, with whatever is not
// printable escaped.
func AppendString(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
		switch r {
		case '"', '\\':
			b = append(b, '\\', byte(r))
		case '\n':
			b = append(b, `\n`...)
		default:
			b = appendRune(b, r, false)
		}
	}
	return append(b, '"')
}

func appendRune(b []byte, r rune, escape bool) []byte {
	switch {
	case !escape && (' ' <= r && r <= '~' || strconv.IsPrint(r)):
		return utf8.AppendRune(b, r)
	case r <= 0xFFFF:
		return fmt.Appendf(b, `\u%04X`, r)
	}
	return fmt.Appendf(b, `\U%08X`, r)
}

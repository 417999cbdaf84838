package turtle

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scanner reads Turtle's terminals from valid UTF-8. The strings that it
// returns share the source's memory unless they held an escape.
type scanner struct {
	src string
	pos int
	err error
}

// fail records the first error, and jumps to the end of the input.
func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		cause := fmt.Sprintf(format, args...)
		if s.pos >= len(s.src) {
			cause = "it is cut off: " + cause
		}
		line := 1 + strings.Count(s.src[:min(s.pos, len(s.src))], "\n")
		s.err = fmt.Errorf("bad Turtle at line %d: %s", line, cause)
	}
	s.pos = len(s.src)
}

// at returns the byte at i, or 0 past the end.
func (s *scanner) at(i int) byte {
	if i < len(s.src) {
		return s.src[i]
	}
	return 0
}

// peek skips space and comments, and returns the next byte.
func (s *scanner) peek() byte {
	for comment := false; s.pos < len(s.src); s.pos++ {
		switch c := s.src[s.pos]; {
		case c == '\n' || c == '\r':
			comment = false
		case c == '#':
			comment = true
		case c != ' ' && c != '\t' && !comment:
			return c
		}
	}
	return 0
}

func (s *scanner) eat(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.eat(c) {
		s.fail("expected %q", c)
	}
}

// iriRef reads <…>.
func (s *scanner) iriRef() string {
	s.expect('<')
	start, escaped := s.pos, false
	for ; s.at(s.pos) != '>'; s.pos++ {
		c := s.at(s.pos)
		if c == '\\' && s.at(s.pos+1)|0x20 == 'u' {
			escaped = true
		} else if bannedInIRI(rune(c)) {
			s.fail("an IRI is not closed, or holds a character that IRIs cannot")
			return ""
		}
	}
	iri := s.src[start:s.pos]
	if escaped {
		if iri = s.unescape(iri); !ValidIRI(iri) {
			s.fail("an IRI escapes a character that IRIs cannot hold")
		}
	}
	s.expect('>')
	return iri
}

// quoted reads a string in any of the four kinds of quotes.
func (s *scanner) quoted() string {
	quote := s.src[s.pos : s.pos+1]
	if s.at(s.pos+1) == quote[0] && s.at(s.pos+2) == quote[0] {
		quote = s.src[s.pos : s.pos+3]
	}
	s.pos += len(quote)
	for start := s.pos; s.pos < len(s.src); s.pos++ {
		switch c := s.src[s.pos]; {
		case c == '\\':
			s.pos++
		case c == quote[0] && strings.HasPrefix(s.src[s.pos:], quote):
			value := s.unescape(s.src[start:s.pos])
			s.pos = min(s.pos+len(quote), len(s.src))
			return value
		case (c == '\n' || c == '\r') && len(quote) == 1:
			s.fail("a string is not closed on its line")
		}
	}
	s.fail("a string is not closed")
	return ""
}

// unescape decodes raw, in which something follows every backslash.
func (s *scanner) unescape(raw string) string {
	before, rest, found := strings.Cut(raw, `\`)
	if !found {
		return raw
	}
	out := append(make([]byte, 0, len(raw)), before...)
	for found {
		r, size := escape(rest)
		if size == 0 {
			s.fail("a backslash starts no valid escape")
			return ""
		}
		before, rest, found = strings.Cut(rest[size:], `\`)
		out = append(utf8.AppendRune(out, r), before...)
	}
	return string(out)
}

// escape decodes what follows a backslash. Its size is 0 if it is invalid.
func escape(s string) (r rune, size int) {
	switch i := strings.IndexByte(`tbnrf"'\`, s[0]); {
	case i >= 0:
		return rune("\t\b\n\r\f\"'\\"[i]), 1
	case s[0] == 'u':
		size = 5
	case s[0] == 'U':
		size = 9
	}
	if size == 0 || len(s) < size {
		return 0, 0
	}
	n, err := strconv.ParseUint(s[1:size], 16, 31)
	if err != nil || !utf8.ValidRune(rune(n)) {
		return 0, 0
	}
	return rune(n), size
}

// langTag reads what follows a literal's @.
func (s *scanner) langTag() string {
	start := s.pos
	for isLetter(s.at(s.pos)) {
		s.pos++
	}
	if s.pos == start {
		s.fail("expected a language tag")
		return ""
	}
	for s.at(s.pos) == '-' && isAlnum(s.at(s.pos+1)) {
		for s.pos++; isAlnum(s.at(s.pos)); s.pos++ {
		}
	}
	return s.src[start:s.pos]
}

// number reads an integer, a decimal or a double.
func (s *scanner) number() (lexical, datatype string) {
	start := s.pos
	whole := s.sign(start)
	end := s.digits(whole)
	datatype = XSD + "integer"
	// A dot with neither digits nor an exponent after it ends the statement.
	if s.at(end) == '.' && (isDigit(s.at(end+1)) || end > whole && s.exponent(end+1) > end+1) {
		end, datatype = s.digits(end+1), XSD+"decimal"
	}
	if end == whole {
		s.fail("expected a term")
		return "", ""
	}
	if s.pos = s.exponent(end); s.pos > end {
		datatype = XSD + "double"
	}
	return s.src[start:s.pos], datatype
}

// sign, digits and exponent each return where that optional part ends.

func (s *scanner) sign(i int) int {
	if c := s.at(i); c == '+' || c == '-' {
		return i + 1
	}
	return i
}

func (s *scanner) digits(i int) int {
	for isDigit(s.at(i)) {
		i++
	}
	return i
}

func (s *scanner) exponent(i int) int {
	if first := s.sign(i + 1); s.at(i)|0x20 == 'e' && isDigit(s.at(first)) {
		return s.digits(first)
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

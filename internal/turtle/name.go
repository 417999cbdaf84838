package turtle

import (
	"strings"
	"unicode/utf8"
)

// keyword reads word, unless it only begins a longer name.
func (s *scanner) keyword(word string, anyCase bool) bool {
	end := s.pos + len(word)
	if end > len(s.src) || s.src[s.pos]|0x20 != word[0] {
		return false
	}
	if got := s.src[s.pos:end]; got != word && (!anyCase || !strings.EqualFold(got, word)) {
		return false
	}
	directive := s.pos > 0 && s.src[s.pos-1] == '@' // so "@prefix:" declares the empty prefix
	if s.nameEnd(s.pos) != end || s.at(end) == ':' && !directive {
		return false
	}
	s.pos = end
	return true
}

// nameEnd returns the end of the name at i, which may hold dots but not end in one.
func (s *scanner) nameEnd(i int) int {
	end := i
	for {
		if s.at(i) == '.' {
			i++
			continue
		}
		size := s.nameChar(i)
		if size == 0 {
			return end
		}
		i += size
		end = i
	}
}

// prefix reads a prefix, which may be empty, and its colon.
func (s *scanner) prefix() string {
	c := s.peek()
	start := s.pos
	if s.startsName(start) && c != '_' && !isDigit(c) {
		s.pos = s.nameEnd(start)
	}
	if s.at(s.pos) != ':' {
		s.fail("expected an IRI or a prefixed name")
		return ""
	}
	s.pos++
	return s.src[start : s.pos-1]
}

// localName reads what follows a prefix.
func (s *scanner) localName() string {
	start := s.pos
	for i := start; ; {
		size := 0
		switch c := s.at(i); {
		case c == '.' && i > start:
			i++
			continue
		case c == ':':
			size = 1
		case c == '%' && isHex(s.at(i+1)) && isHex(s.at(i+2)):
			size = 3
		case c == '\\' && strings.IndexByte(`_~.-!$&'()*+,;=/?#@%`, s.at(i+1)) >= 0:
			size = 2
		case i > start || s.startsName(i):
			size = s.nameChar(i)
		}
		if size == 0 {
			return strings.ReplaceAll(s.src[start:s.pos], `\`, "")
		}
		i += size
		s.pos = i
	}
}

// blankLabel reads _:label.
func (s *scanner) blankLabel() string {
	start := s.pos + 2
	if s.at(s.pos+1) != ':' || !s.startsName(start) {
		s.fail("expected a blank node's label")
		return ""
	}
	s.pos = s.nameEnd(start)
	return s.src[start:s.pos]
}

// startsName reports whether PN_CHARS_U or a digit is at i.
func (s *scanner) startsName(i int) bool {
	if c := s.at(i); c < utf8.RuneSelf {
		return isAlnum(c) || c == '_'
	}
	r, _ := utf8.DecodeRuneInString(s.src[i:])
	return isNameStart(r)
}

// nameChar returns the size of the PN_CHARS at i, or 0.
func (s *scanner) nameChar(i int) int {
	if c := s.at(i); c < utf8.RuneSelf {
		if isAlnum(c) || c == '_' || c == '-' {
			return 1
		}
		return 0
	}
	r, size := utf8.DecodeRuneInString(s.src[i:])
	if isNameStart(r) || r == 0xB7 || 0x300 <= r && r <= 0x36F || r == 0x203F || r == 0x2040 {
		return size
	}
	return 0
}

// isNameStart is PN_CHARS_BASE beyond ASCII.
func isNameStart(r rune) bool {
	for _, span := range [...][2]rune{
		{0xC0, 0xD6}, {0xD8, 0xF6}, {0xF8, 0x2FF}, {0x370, 0x37D}, {0x37F, 0x1FFF}, {0x200C, 0x200D},
		{0x2070, 0x218F}, {0x2C00, 0x2FEF}, {0x3001, 0xD7FF}, {0xF900, 0xFDCF}, {0xFDF0, 0xFFFD}, {0x10000, 0xEFFFF},
	} {
		if span[0] <= r && r <= span[1] {
			return true
		}
	}
	return false
}

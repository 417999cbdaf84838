package cesr

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lake-go/lake/internal/text"
)

// A Message is a JSON body and what is attached to it. Nothing is verified.
type Message struct {
	Protocol   string // "KERI" or "ACDC"
	Body       []byte
	Signatures []Signature // by the controller
	Witnesses  []Signature
	Receipts   []Receipt
	Anchors    []Anchor
	Skipped    bool // other signatures are attached too
}

// A Receipt is a signature that comes with its key.
type Receipt struct {
	Key       string
	Signature []byte
}

const (
	opening = `{"v":"`
	blanks  = " \t\r\n"
)

var errCut = errors.New("the stream is cut short")

// Next reads the first message of a stream, and returns the rest. Blank space
// is allowed between a message and its neighbours or attachments.
func Next(stream []byte) (m Message, rest []byte, err error) {
	stream = bytes.TrimLeft(stream, blanks)
	size, err := m.readVersion(stream)
	if err != nil {
		return m, nil, err
	}
	m.Body = stream[:size:size]
	r := reader{rest: bytes.TrimLeft(stream[size:], blanks)}
	for r.err == nil && len(r.rest) > 0 && r.rest[0] == '-' {
		r.group(&m, "VABCDEFGHIJKL")
		r.rest = bytes.TrimLeft(r.rest, blanks)
	}
	return m, r.rest, r.err
}

// readVersion reads a string such as KERI10JSON00012b_, which gives the size.
func (m *Message) readVersion(stream []byte) (size int, err error) {
	head := string(stream[:min(len(stream), len(opening)+17)])
	v, ok := strings.CutPrefix(head, opening)
	switch {
	case head != "" && head[0] >= 0x80:
		return 0, fmt.Errorf("%w: CBOR, MessagePack or binary CESR", errors.ErrUnsupported)
	case !ok:
		return 0, fmt.Errorf("expected a compact KERI or ACDC message, found %s", text.Quote(head))
	case len(v) < 17:
		return 0, errCut
	case v[:4] != "KERI" && v[:4] != "ACDC" || v[4:10] != "10JSON" || v[16] != '_':
		return 0, fmt.Errorf("%w: version %s; only version 1.0 in JSON is read", errors.ErrUnsupported, text.Quote(v))
	}
	n, err := strconv.ParseUint(v[10:16], 16, 24)
	if err != nil || int(n) <= len(head) || strings.ToLower(v[10:16]) != v[10:16] {
		return 0, fmt.Errorf("version %s gives no valid size", text.Quote(v))
	}
	if int(n) > len(stream) {
		return 0, errCut
	}
	m.Protocol = v[:4]
	return int(n), nil
}

// A reader consumes attachments. After its first error it reads nothing.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errCut)
	}
	if r.err != nil {
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text(n int) string { return string(r.take(n)) }

func (r *reader) number(width int) (n int) {
	for _, c := range r.take(width) {
		digit := strings.IndexByte(alphabet, c)
		if digit < 0 {
			r.fail(fmt.Errorf("an attachment has %q in place of a base64url digit", c))
			return 0
		}
		n = n*64 + digit
	}
	return n
}

// quadlets takes a count of four-character units, and then that many.
func (r *reader) quadlets(width int) []byte {
	n := r.number(width)
	return r.take(4 * min(n, len(r.rest)+1)) // min keeps a 32-bit int from overflowing
}

func (r *reader) primitive(code string, length, size int) []byte {
	s := code + r.text(length-len(code))
	if r.err != nil {
		return nil
	}
	raw, err := Decode(s, code, size)
	r.fail(err)
	return raw
}

// group reads one counted group, whose code must be among those allowed. No
// group is allowed within itself, which bounds the recursion.
func (r *reader) group(m *Message, allowed string) {
	code, width := r.text(2), 2
	if code == "-0" {
		code, width = "-"+r.text(1), 5
	}
	if r.err != nil {
		return
	}
	if code[0] != '-' || !strings.Contains(allowed, code[1:]) || width == 5 && code != "-V" && code != "-L" {
		r.fail(fmt.Errorf("%w: the attachment code %s at this place", errors.ErrUnsupported, text.Quote(code)))
		return
	}
	switch code {
	case "-V":
		inner := reader{rest: r.quadlets(width)}
		for inner.err == nil && len(inner.rest) > 0 {
			inner.group(m, allowed[1:])
		}
		r.fail(inner.err)
		return
	case "-L":
		r.quadlets(width)
		m.Skipped = true
		return
	}
	count := r.number(width)
	if code == "-K" {
		r.path()
	}
	for ; count > 0 && r.err == nil; count-- {
		r.item(m, code)
	}
}

func (r *reader) item(m *Message, code string) {
	const key, ordinal, digest, dateTime = 44, 24, 44, 36
	switch code {
	case "-A":
		m.Signatures = append(m.Signatures, r.signature())
	case "-B":
		m.Witnesses = append(m.Witnesses, r.signature())
	case "-C":
		receipt := Receipt{Key: r.text(key)}
		if kind := r.text(2); kind != "0B" {
			r.fail(fmt.Errorf("%w: a receipt of type %s", errors.ErrUnsupported, text.Quote(kind)))
		}
		receipt.Signature = r.primitive("0B", 88, 64)
		m.Receipts = append(m.Receipts, receipt)
	case "-G":
		sequence, err := parseOrdinal(r.text(ordinal))
		r.fail(err)
		m.Anchors = append(m.Anchors, Anchor{sequence, r.text(digest)})
	case "-E": // when the exporter first saw the event: unsigned
		r.take(ordinal + dateTime)
	case "-I": // a hint at a credential's issuance event, which is found without it
		r.take(key + ordinal + digest)
	case "-D":
		r.take(key + ordinal + digest)
		r.signature()
	case "-F":
		r.take(key + ordinal + digest)
		r.group(new(Message), "A")
	case "-H":
		r.take(key)
		r.group(new(Message), "A")
	case "-J":
		r.path()
		r.group(new(Message), "ACF")
	case "-K":
		r.group(new(Message), "J")
	}
	m.Skipped = m.Skipped || strings.Contains("DFHJK", code[1:])
}

func (r *reader) path() {
	if code := r.text(2); !slices.Contains([]string{"4A", "5A", "6A"}, code) {
		r.fail(fmt.Errorf("%w: a path of type %s", errors.ErrUnsupported, text.Quote(code)))
	}
	r.quadlets(2)
}

func (r *reader) signature() Signature {
	start := r.rest
	s, length := Signature{Prior: -1}, 88
	code := r.text(1)
	if code == "2" {
		code, length = code+r.text(1), 92
	}
	switch code {
	case "A":
		s.Index = r.number(1)
		s.Prior = s.Index
	case "B":
		s.Index = r.number(1)
	case "2A":
		s.Index, s.Prior = r.number(2), r.number(2)
	case "2B":
		s.Index = r.number(2)
		if r.number(2) != 0 {
			r.fail(errors.New("a signature for the current keys alone has a second index"))
		}
	default:
		r.fail(fmt.Errorf("%w: a signature of type %s; only Ed25519 is read", errors.ErrUnsupported, text.Quote(code)))
	}
	s.Bytes = r.primitive(string(start[:len(start)-len(r.rest)]), length, 64)
	return s
}

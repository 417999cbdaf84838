package typed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lake-go/lake/internal/strict"
	"github.com/lake-go/lake/internal/text"
)

// A Shape says how to tidy a JSON value, or each element of an array. The zero
// Shape leaves it as it is.
type Shape struct {
	Members map[string]Shape             // an object's keys, matched in any letter case
	Text    func(string) (string, error) // respells a string, or refuses it
	Check   func(raw []byte) error       // refuses a value
}

// JSON returns a file that a person wrote as strict JSON in the given shape. Its
// errors cite name, the line and the key.
func JSON(name string, file []byte, shape Shape) ([]byte, error) {
	source, err := text.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(bytes.TrimSpace(source)) == 0 {
		return nil, fmt.Errorf("%s is empty", name)
	}
	var out bytes.Buffer
	t := tidier{in: jsontext.NewDecoder(bytes.NewReader(source)), out: jsontext.NewEncoder(&out)}
	if err = t.value(shape); err == nil {
		if _, err = t.in.ReadToken(); errors.Is(err, io.EOF) {
			return out.Bytes(), nil
		}
		t.key, err = "", errors.New("there is more after the end of the JSON")
	}
	offset := t.in.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, fmt.Errorf("not JSON: %w", syntax.Err)
		if errors.Is(syntax.Err, jsontext.ErrDuplicateName) {
			t.key, err = text.Quote(syntax.JSONPointer.LastToken()), errRepeated
		}
	}
	line := 1 + bytes.Count(source[:min(offset, int64(len(source)))], []byte("\n"))
	if t.key != "" {
		return nil, fmt.Errorf("%s:%d: %s: %w", name, line, t.key, err)
	}
	return nil, fmt.Errorf("%s:%d: %w", name, line, err)
}

var errRepeated = errors.New("the key is repeated")

type tidier struct {
	in  *jsontext.Decoder
	out *jsontext.Encoder
	key string // the latest
}

func (t *tidier) value(shape Shape) error {
	switch kind := t.in.PeekKind(); {
	case kind == '[':
		return t.each(func() error { return t.value(shape) })
	case kind == '{' && shape.Members != nil:
		var seen []string
		return t.each(func() error { return t.member(shape, &seen) })
	}
	raw, err := t.in.ReadValue()
	if err == nil && shape.Check != nil {
		err = shape.Check(raw)
	}
	if err != nil {
		return err
	}
	if shape.Text == nil || raw.Kind() != '"' {
		return t.out.WriteValue(raw)
	}
	var s string
	if err := strict.Unmarshal(raw, &s); err != nil {
		return err
	}
	if s, err = shape.Text(strings.TrimSpace(s)); err != nil {
		return err
	}
	return t.out.WriteToken(jsontext.String(s))
}

// each copies a pair of brackets, and calls item until it reaches the second.
func (t *tidier) each(item func() error) error {
	err := t.copy()
	for err == nil && t.in.PeekKind() != '}' && t.in.PeekKind() != ']' {
		err = item()
	}
	if err != nil {
		return err
	}
	return t.copy()
}

func (t *tidier) copy() error {
	token, err := t.in.ReadToken()
	if err != nil {
		return err
	}
	return t.out.WriteToken(token)
}

func (t *tidier) member(shape Shape, seen *[]string) error {
	token, err := t.in.ReadToken()
	if err != nil {
		return err
	}
	name, known := token.String(), slices.Sorted(maps.Keys(shape.Members))
	i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
	if i < 0 {
		nearest, _ := Nearest(name, known)
		t.key = ""
		return fmt.Errorf("unknown key %s; the nearest known key is %s", text.Quote(name), nearest)
	}
	if t.key = known[i]; slices.Contains(*seen, t.key) {
		return errRepeated
	}
	*seen = append(*seen, t.key)
	if err := t.out.WriteToken(jsontext.String(t.key)); err != nil {
		return err
	}
	return t.value(shape.Members[t.key])
}

// Package said computes self-addressing identifiers (SAIDs) over the JSON that
// KERI signs: compact, with members in their original order and numbers as
// they were spelt. That rules out both JCS and Go's maps.
//
// A JSON value is held as an [Object], a []any, a string or a [Literal].
package said

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lake-go/lake/internal/text"
)

// An Object is a JSON object that remembers the order of its members.
type Object []Member

// A Member is a name and its value.
type Member struct {
	Name  string
	Value any
}

// A Literal is the text of a number, or of true, false or null.
type Literal string

// ErrNesting means that arrays and objects nest past the limit.
var ErrNesting = errors.New("JSON nests too deeply")

// New returns an object of alternating names and values.
func New(pairs ...any) Object {
	o := make(Object, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		o = append(o, Member{pairs[i].(string), pairs[i+1]})
	}
	return o
}

// List returns strings as a JSON array.
func List[S ~string](items []S) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = string(item)
	}
	return list
}

// Get returns the named member's value, or nil.
func (o Object) Get(name string) any {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Text returns the named member if it is a string, and otherwise "".
func (o Object) Text(name string) string {
	s, _ := o.Get(name).(string)
	return s
}

// Set replaces the value of the named member, if there is one.
func (o Object) Set(name string, value any) {
	for i := range o {
		if o[i].Name == name {
			o[i].Value = value
		}
	}
}

// Parse reads one JSON value, nested at most so deep (zero means 32). It
// refuses duplicate names, invalid UTF-8 and lone surrogates.
func Parse(data []byte, nesting int) (any, error) {
	nesting = cmp.Or(nesting, 32)
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	value, err := read(d, nesting)
	if errors.Is(err, ErrNesting) {
		return nil, fmt.Errorf("%w: the limit is %d levels", err, nesting)
	}
	if err != nil {
		return nil, fmt.Errorf("malformed JSON: %s", text.Plain(text.Cut(err.Error(), 200)))
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("malformed JSON: something follows the value")
	}
	return value, nil
}

// ParseObject is Parse for a value that must be an object.
func ParseObject(data []byte, nesting int) (Object, error) {
	value, err := Parse(data, nesting)
	if err != nil {
		return nil, err
	}
	o, ok := value.(Object)
	if !ok {
		return nil, errors.New("the JSON is not an object")
	}
	return o, nil
}

func read(d *jsontext.Decoder, nesting int) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	kind := token.Kind()
	switch {
	case kind == '"':
		return token.String(), nil
	case kind != '{' && kind != '[':
		return Literal(token.String()), nil
	case nesting <= 0:
		return nil, ErrNesting
	}
	object, list := Object{}, []any{}
	for next := d.PeekKind(); next != '}' && next != ']'; next = d.PeekKind() {
		var name string
		if kind == '{' {
			if token, err = d.ReadToken(); err != nil {
				return nil, err
			}
			name = token.String()
		}
		value, err := read(d, nesting-1)
		if err != nil {
			return nil, err
		}
		if kind == '{' {
			object = append(object, Member{name, value})
		} else {
			list = append(list, value)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	if kind == '{' {
		return object, nil
	}
	return list, nil
}

// Marshal returns the compact form of a value.
func Marshal(value any) []byte { return appendValue(make([]byte, 0, 512), value) }

func appendValue(out []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendString(out, v)
	case Literal:
		return append(out, v...)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(out, item)
		}
		return append(out, ']')
	case Object:
		out = append(out, '{')
		for i, m := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(append(appendString(out, m.Name), ':'), m.Value)
		}
		return append(out, '}')
	}
	panic(fmt.Sprintf("said: %T is not a JSON value", value))
}

// appendString escapes no more than JSON demands. Invalid UTF-8 is not
// repaired, but written so that Parse refuses it.
func appendString(out []byte, s string) []byte {
	quoted, err := jsontext.AppendQuote(out, s)
	if err != nil {
		return strconv.AppendQuote(out, s)
	}
	return quoted
}

// Package jsonlist splits a stranger's JSON array into its elements, so that
// one bad element need not spoil the rest.
package jsonlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Split returns the elements of the array in data, as slices of it. They are
// well formed, but may hold duplicate names or bad Unicode. It stops as soon as
// there are more than limit.
func Split(data []byte, limit int) (elements [][]byte, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '[' {
		return nil, errors.New("not a JSON array")
	}
	for d.PeekKind() != ']' {
		value, err := d.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("the JSON array is broken or cut off after %d entries", len(elements))
		}
		if len(elements) == limit {
			return nil, fmt.Errorf("over the limit of %d entries", limit)
		}
		end := int(d.InputOffset())
		elements = append(elements, data[end-len(value):end:end])
	}
	if _, err = d.ReadToken(); err == nil {
		_, err = d.ReadToken()
	}
	if !errors.Is(err, io.EOF) {
		return nil, errors.New("the JSON array is broken at its end")
	}
	return elements, nil
}

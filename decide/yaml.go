package decide

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/lake-go/lake/internal/text"
	"github.com/lake-go/lake/internal/typed"
)

// A reader walks a YAML tree, and keeps the first fault that it finds. It reads
// each scalar from its text, so that YAML's own guesses (010 as 8, .nan as a
// price) never apply.
type reader struct {
	file  string
	err   error
	steps int // how many more nodes may be visited: aliases cannot multiply the work
}

// A value is a YAML node, with the key that it stands under.
type value struct {
	*reader
	node *yaml.Node
	key  string
	line int
}

// load returns the file's one document.
func load(file string, source []byte) (value, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(source))
	r := &reader{file: file, steps: 10_000 + len(source)}
	var root value
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil || len(document.Content) == 0 {
			continue
		}
		switch v := (value{reader: r}).child(document.Content[0], "the file"); {
		case v.empty():
		case root.node != nil:
			return root, fmt.Errorf("%s:%d: a second YAML document starts here, and rules are only one", file, v.line)
		default:
			root = v
		}
	}
	if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
		return root, syntaxError(file, source, bad)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return root, fmt.Errorf("%s: not YAML: %w", file, err)
	case root.node == nil:
		return root, fmt.Errorf("%s: the file is empty, and needs at least an owner", file)
	}
	return root, nil
}

// syntaxError quotes the lines at fault, which shows up a tab or a no-break
// space. YAML often notices a fault only on the line after it.
func syntaxError(file string, source []byte, bad *yaml.LoadError) error {
	message, number := text.Plain(bad.Message), 0
	if bad.Stage == yaml.ReaderStage {
		return fmt.Errorf("%s: %s: save the file as plain UTF-8 text", file, message)
	}
	for line := range bytes.Lines(source) {
		number++
		line = bytes.TrimRight(line, "\r\n")
		switch {
		case number == bad.Mark.Line:
			message += ", in " + text.Quote(string(line))
		case number == bad.ContextMark.Line, number == bad.Mark.Line-1 && len(line) > 0:
			message += fmt.Sprintf(", after line %d %s", number, text.Quote(string(line)))
		}
	}
	return fmt.Errorf("%s:%d: not YAML: %s", file, bad.Mark.Line, message)
}

func (v value) child(node *yaml.Node, key string) value {
	c := value{v.reader, node, key, node.Line}
	if node.Kind == yaml.AliasNode {
		c.node = node.Alias
	}
	if v.steps -= 1 + len(c.node.Value)/64; v.steps < 0 {
		c.fail("aliases repeat too much of the file")
	}
	if c.node.Style&yaml.TaggedStyle != 0 {
		c.fail("YAML tags such as %s have no meaning in rules", text.Quote(c.node.Tag))
	}
	return c
}

func (v value) fail(format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf("%s:%d: %s: %w", v.file, v.line, v.key, fmt.Errorf(format, args...))
	}
}

func (v value) empty() bool { return v.node.Kind == yaml.ScalarNode && v.node.ShortTag() == "!!null" }

// keys says what to do with each key that a mapping may have.
type keys map[string]func(value)

// mapping reads a mapping, whose keys may be in any letter case. No value at all
// is an empty one.
func (v value) mapping(known keys) {
	if v.node.Kind != yaml.MappingNode && !v.empty() {
		v.fail("want keys with values, like \"key: value\"")
		return
	}
	seen := make(map[string]int)
	for i := 0; i+1 < len(v.node.Content) && v.err == nil; i += 2 {
		name := v.child(v.node.Content[i], v.key)
		key := name.word()
		read, ok := known[key]
		switch {
		case !ok && i > 0 && v.splitByComma(i):
			before := v.node.Content[i-2:]
			name.key = text.Plain(before[0].Value)
			name.fail("%s has a comma: write numbers like 4.50 or 1200", text.Quote(before[1].Value+","+key))
		case !ok:
			nearest, _ := typed.Nearest(key, slices.Sorted(maps.Keys(known)))
			name.fail("unknown key %s; the nearest known key is %s", text.Quote(name.node.Value), nearest)
		case seen[key] > 0:
			name.fail("the key %s is repeated from line %d", key, seen[key])
		default:
			seen[key] = name.line
			c := v.child(v.node.Content[i+1], key)
			c.line = name.line
			read(c)
		}
	}
}

// splitByComma reports whether the key at i is the tail of a number like 4,50,
// which YAML splits in two between braces.
func (v value) splitByComma(i int) bool {
	return v.node.Style&yaml.FlowStyle != 0 && decimal.MatchString(v.node.Content[i-1].Value) && decimal.MatchString(v.node.Content[i].Value)
}

// list reads each item of a list. A lone item is a list of one.
func list[T any](v value, read func(value) T) (items []T) {
	switch {
	case v.empty():
	case v.node.Kind != yaml.SequenceNode:
		items = []T{read(v)}
	default:
		for i := 0; i < len(v.node.Content) && v.err == nil; i++ {
			items = append(items, read(v.child(v.node.Content[i], v.key)))
		}
	}
	return items
}

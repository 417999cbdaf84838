// Package tree is an immutable ordered map, so that a snapshot is one pointer.
package tree

import (
	"iter"
	"math/rand/v2"
)

// A Map is a treap whose changes copy the path to the root. Nil is the empty map.
type Map[V any] struct {
	key         string
	value       V
	priority    uint32
	left, right *Map[V]
}

// Get returns the value of key.
func (m *Map[V]) Get(key string) (value V, ok bool) {
	for m != nil {
		switch {
		case key < m.key:
			m = m.left
		case key > m.key:
			m = m.right
		default:
			return m.value, true
		}
	}
	return value, false
}

// Ceiling returns the first entry at or after from.
func (m *Map[V]) Ceiling(from string) (key string, value V, ok bool) {
	for m != nil {
		if m.key < from {
			m = m.right
			continue
		}
		key, value, ok = m.key, m.value, true
		m = m.left
	}
	return key, value, ok
}

// From yields the entries at or after from, in order.
func (m *Map[V]) From(from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { m.walk(from, yield) }
}

func (m *Map[V]) walk(from string, yield func(string, V) bool) bool {
	if m == nil {
		return true
	}
	if m.key >= from && (!m.left.walk(from, yield) || !yield(m.key, m.value)) {
		return false
	}
	return m.right.walk(from, yield)
}

// With returns a map in which key has the given value.
func (m *Map[V]) With(key string, value V) *Map[V] {
	if m == nil {
		return &Map[V]{key: key, value: value, priority: rand.Uint32()}
	}
	c := new(*m)
	// The child that With returns is always new, so a rotation may change it.
	switch {
	case key < c.key:
		c.left = c.left.With(key, value)
		if top := c.left; top.priority > c.priority {
			c.left, top.right = top.right, c
			return top
		}
	case key > c.key:
		c.right = c.right.With(key, value)
		if top := c.right; top.priority > c.priority {
			c.right, top.left = top.left, c
			return top
		}
	default:
		c.value = value
	}
	return c
}

// Without returns a map that lacks key.
func (m *Map[V]) Without(key string) *Map[V] {
	if m == nil {
		return nil
	}
	if key == m.key {
		return join(m.left, m.right)
	}
	c := new(*m)
	if key < c.key {
		c.left = c.left.Without(key)
	} else {
		c.right = c.right.Without(key)
	}
	return c
}

func join[V any](low, high *Map[V]) *Map[V] {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		c := new(*low)
		c.right = join(c.right, high)
		return c
	default:
		c := new(*high)
		c.left = join(low, c.left)
		return c
	}
}

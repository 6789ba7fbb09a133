package metadata

import (
	"slices"
	"strings"
)

// trie is an immutable radix tree for the searches that every request makes. Unlike
// iradix it holds children and values in place, which halves the cache misses, and
// it takes a key in parts. The zero value is empty, and a zero V is no value.
type trie[V comparable] struct {
	// text is what all keys below have in common, and then the byte that leads to each child.
	text     string
	children []trie[V]
	value    V
}

func (t *trie[V]) edge() string   { return t.text[:len(t.text)-len(t.children)] }
func (t *trie[V]) labels() string { return t.text[len(t.text)-len(t.children):] }
func (t *trie[V]) hasValue() bool { return t.value != *new(V) }
func (t *trie[V]) isEmpty() bool  { return len(t.children) == 0 && !t.hasValue() }

// with returns a tree in which a key has a value. It copies only the nodes on the way there.
func (t trie[V]) with(key string, value V) trie[V] {
	if t.isEmpty() {
		t.text = key
	}
	shared, edge := 0, t.edge()
	for shared < min(len(edge), len(key)) && edge[shared] == key[shared] {
		shared++
	}
	if shared < len(edge) {
		t.text = t.text[shared+1:]
		t = trie[V]{text: edge[:shared+1], children: []trie[V]{t}}
	}
	if shared == len(key) {
		t.value = value
	} else {
		t = t.withBelow(key[shared:], value)
	}
	if t.hasValue() || len(t.children) > 1 {
		return t
	}
	if t.isEmpty() {
		return trie[V]{}
	}
	only := t.children[0]
	only.text = t.text + only.text
	return only
}

func (t trie[V]) withBelow(key string, value V) trie[V] {
	var child trie[V]
	labels := t.labels()
	at, found := slices.BinarySearch([]byte(labels), key[0])
	after := at
	if found {
		child, after = t.children[at], at+1
	}
	label, changed := key[:1], []trie[V]{child.with(key[1:], value)}
	if changed[0].isEmpty() {
		label, changed = "", nil
	}
	t.text, t.children = t.edge()+labels[:at]+label+labels[after:], slices.Concat(t.children[:at], changed, t.children[after:])
	return t
}

// each yields the values in order of key, and reports whether it got through them all.
func (t *trie[V]) each(yield func(V) bool) bool {
	if t.hasValue() && !yield(t.value) {
		return false
	}
	for i := range t.children {
		if !t.children[i].each(yield) {
			return false
		}
	}
	return true
}

// cursor is where some start of a key leads. Its node is nil if no key starts that way.
type cursor[V comparable] struct {
	node *trie[V]
	// ahead is the part of the node's edge that is still to match.
	ahead string
}

func (t *trie[V]) root() cursor[V] { return cursor[V]{t, t.edge()} }

// step moves along a part of a key that is not empty, as far as the next node's value at most.
func (c cursor[V]) step(part string) (_ cursor[V], rest string) {
	if c.ahead == "" {
		i := strings.IndexByte(c.node.labels(), part[0])
		if i < 0 {
			return cursor[V]{}, ""
		}
		c, part = c.node.children[i].root(), part[1:]
	}
	n := min(len(part), len(c.ahead))
	if part[:n] != c.ahead[:n] {
		return cursor[V]{}, ""
	}
	return cursor[V]{c.node, c.ahead[n:]}, part[n:]
}

func (c cursor[V]) follow(part string) cursor[V] {
	for c.node != nil && part != "" {
		c, part = c.step(part)
	}
	return c
}

// value returns that of the key which leads exactly here.
func (c cursor[V]) value() (value V) {
	if c.node != nil && c.ahead == "" {
		value = c.node.value
	}
	return value
}

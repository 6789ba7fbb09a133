package metadata

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestATrieIsAMapWhoseShapeForgetsItsPast(t *testing.T) {
	key := rapid.StringOfN(rapid.RuneFrom([]rune("ab\x00")), 0, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		var tree, fresh trie[int]
		want := map[string]int{}
		for _, k := range rapid.SliceOfN(key, 0, 60).Draw(t, "keys") {
			before, was := tree, want[k]
			want[k] = rapid.IntRange(0, 2).Draw(t, "value")
			if tree = tree.with(k, want[k]); before.root().follow(k).value() != was {
				t.Fatalf("setting %q changed an earlier tree", k)
			}
		}
		for _, k := range slices.Sorted(maps.Keys(want)) {
			if got := tree.root().follow(k[:len(k)/2]).follow(k[len(k)/2:]).value(); got != want[k] {
				t.Fatalf("%q has %d, not %d", k, got, want[k])
			}
			if want[k] != 0 {
				fresh = fresh.with(k, want[k])
			}
		}
		if !reflect.DeepEqual(shapeOf(&tree), shapeOf(&fresh)) {
			t.Fatalf("the tree is %v, and made afresh %v", tree, fresh)
		}
	})
}

func shapeOf(t *trie[int]) []any {
	shape := []any{t.text, t.value}
	for i := range t.children {
		shape = append(shape, shapeOf(&t.children[i]))
	}
	return shape
}

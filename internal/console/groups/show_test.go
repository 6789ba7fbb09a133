package groups

import "testing"

func TestRangesShortenOnlyRuns(t *testing.T) {
	t.Parallel()
	for want, numbers := range map[string][]int32{"": nil, "4": {4}, "0–3, 5, 7–8": {0, 1, 2, 3, 5, 7, 8}} {
		if got := ranges(numbers); got != want {
			t.Errorf("%v: got %q, want %q", numbers, got, want)
		}
	}
}

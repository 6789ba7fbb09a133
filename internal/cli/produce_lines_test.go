package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readLines(ctx context.Context, input io.Reader) ([]string, error) {
	reader := newLineReader(ctx, input, func() error { return nil })
	var lines []string
	for {
		line, err := reader.next(ctx)
		if err != nil {
			return lines, err
		}
		if line == nil {
			return lines, errors.New("a nil line would be a tombstone")
		}
		lines = append(lines, string(line))
	}
}

func TestLinesDoNotDependOnHowInputArrives(t *testing.T) {
	t.Parallel()
	for input, want := range map[string][]string{
		"":                    nil,
		"\n":                  {""},
		"a\n\nb":              {"a", "", "b"},
		"a\r\n\r\nb\rc\r\n":   {"a", "", "b\rc"},
		"\ufeffa\n\ufeffb\n":  {"a", "\ufeffb"},
		"\x00\n a \n\xff\xfe": {"\x00", " a ", "\xff\xfe"},
	} {
		for _, arrival := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			got, err := readLines(t.Context(), arrival(strings.NewReader(input)))
			if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
				t.Errorf("%q: got %q, %v; want %q", input, got, err, want)
			}
		}
	}
}

// endlessLine never reaches a line break.
type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestUnreadableLinesAreNumbered(t *testing.T) {
	t.Parallel()
	for want, input := range map[string]io.Reader{
		"line 2: longer than the limit": io.MultiReader(strings.NewReader("a\n"), endlessLine{}),
		"line 2: timeout":               io.MultiReader(strings.NewReader("a\nhalf"), iotest.ErrReader(iotest.ErrTimeout)),
		"line 1: the input is UTF-16":   strings.NewReader("\xff\xfea\x00\n\x00"),
	} {
		if _, err := readLines(t.Context(), input); !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

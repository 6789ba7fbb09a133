package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/klamm-io/klamm/internal/admin"
)

// outputFlags choose between a result for people and one for scripts.
type outputFlags struct{ json bool }

func (f *outputFlags) register(cmd *cobra.Command) {
	cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print JSON")
}

// report prints one result, as JSON or as a sentence.
func (f *outputFlags) report(cmd *cobra.Command, result any, format string, args ...any) error {
	return f.show(cmd, result, &table{title: fmt.Sprintf(format, args...)})
}

// show prints one result, as JSON or as a table.
func (f *outputFlags) show(cmd *cobra.Command, result any, t *table) error {
	if f.json {
		return writeJSON(cmd.OutOrStdout(), result)
	}
	return t.write(cmd.OutOrStdout())
}

// table aligns rows for people. It escapes every cell, so callers pass raw text.
type table struct {
	// title, if set, is a line above the rows.
	title string
	rows  [][]string
}

// newTable starts a table. With no headers it has no header row.
func newTable(headers ...string) *table {
	t := &table{}
	if len(headers) > 0 {
		t.row(headers...)
	}
	return t
}

// row adds a row. An empty cell shows as "-", so that columns can be counted.
func (t *table) row(cells ...string) {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		if cell == "" {
			cell = "-"
		}
		escaped[i] = escape(cell)
	}
	t.rows = append(t.rows, escaped)
}

// dropIfEmpty removes those of the columns with these headers in which no row has anything.
func (t *table) dropIfEmpty(headers ...string) {
	for _, header := range headers {
		column := slices.Index(t.rows[0], header)
		if !slices.ContainsFunc(t.rows[1:], func(row []string) bool { return row[column] != "-" }) {
			for i, row := range t.rows {
				t.rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
}

// write prints the table with two spaces between columns.
func (t *table) write(w io.Writer) error {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	out := bufio.NewWriter(w) // Keeps its first error for Flush.
	if t.title != "" {
		_, _ = out.WriteString(escape(t.title) + "\n")
	}
	for _, row := range t.rows {
		for i, cell := range row {
			if i < len(row)-1 {
				cell += strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2)
			}
			_, _ = out.WriteString(cell)
		}
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}

// writeTables prints tables with an empty line between them.
func writeTables(w io.Writer, tables ...*table) error {
	for i, t := range tables {
		if i > 0 {
			if _, err := io.WriteString(w, "\n"); err != nil {
				return err
			}
		}
		if err := t.write(w); err != nil {
			return err
		}
	}
	return nil
}

// writeJSON prints v as one indented document.
func writeJSON[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// writeJSONLine prints v on one line.
func writeJSONLine[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// lockedWriter lets several loggers share a stream.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// orEmpty gives scripts an empty list where JSON would have null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// counted writes a number with its noun, as in "1 broker" and "2 brokers".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// notef prints one line of progress or notice. Failing to print it is no reason
// to fail the command, and there would be nowhere to say so.
func notef(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...)
}

// escape makes s safe to show on one line of a terminal.
func escape(s string) string { return admin.Visible(s) }

// isTerminal reports whether stream, a command's input or output, is a terminal.
func isTerminal[S any](stream S) bool {
	file, ok := any(stream).(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const shellHelp = `ls [PATH...]    List directories
cat PATH...     Print files, or all the files in a directory
find [PATH...]  List every path below
cd [PATH]       Change the current directory
pwd             Print it
exit            Leave, as Ctrl-D does
Paths take *, ? and [a-z]. Tab completes them.`

func newMetadataShellCommand(f *metadataFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "shell",
		Short: "Browse the metadata tree with ls, cd, cat and find",
		Long: `Read the log once, and take commands from standard input. Unless that is a
terminal, the first command that fails ends the shell.

` + shellHelp,
		Example: `  klamm metadata shell --data-dir /var/lib/klamm
  echo 'find /topics' | klamm metadata shell`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, err := f.browse(cmd)
			if err != nil {
				return err
			}
			if in, ok := cmd.InOrStdin().(*os.File); ok && isTerminal(in) && isTerminal(b.out) {
				return b.converse(cmd.Context(), in)
			}
			return b.runScript(cmd.Context(), cmd.InOrStdin())
		},
	}
}

// execute returns io.EOF for the command to leave.
func (b *browser) execute(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 || strings.HasPrefix(words[0], "#") {
		return nil
	}
	args := words[1:]
	for i, arg := range args {
		args[i] = strings.Trim(arg, `'"`) // No name has a space or a quote, but fingers have habits.
	}
	switch words[0] {
	case "ls":
		return b.list(args)
	case "cat":
		return b.show(args)
	case "find":
		return b.find(args)
	case "cd":
		return b.change(args)
	case "pwd":
		return b.writeNames([]string{b.dir})
	case "help", "?":
		_, err := fmt.Fprintln(b.out, shellHelp)
		return err
	case "exit", "quit":
		return io.EOF
	}
	return fmt.Errorf("unknown command %q; help lists them", words[0])
}

func (b *browser) runScript(ctx context.Context, in io.Reader) error {
	lines := bufio.NewScanner(in)
	next := func() (string, error) {
		if !lines.Scan() {
			return "", cmp.Or(lines.Err(), io.EOF)
		}
		return strings.TrimPrefix(lines.Text(), "\ufeff"), nil
	}
	for number := 1; ; number++ {
		line, err := unlessEnded(ctx, next)
		if err == nil {
			err = b.execute(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
}

func (b *browser) converse(ctx context.Context, in *os.File) error {
	state, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(in.Fd()), state) }() // A terminal that is gone needs no restoring.
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, b.out}, "")
	terminal.AutoCompleteCallback, b.out = b.complete, terminal
	notef(terminal, "Type help for the commands, and exit to leave.")
	for {
		if width, height, err := term.GetSize(int(in.Fd())); err == nil && width > 0 {
			_ = terminal.SetSize(width, height) // A failed write shows in ReadLine too.
		}
		terminal.SetPrompt(escape(b.dir) + "> ")
		line, err := unlessEnded(ctx, terminal.ReadLine)
		if errors.Is(err, io.EOF) {
			notef(terminal, "")
			return nil
		} else if err != nil {
			return err
		}
		if err := b.execute(line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			notef(terminal, "%s", escape(err.Error()))
		}
	}
}

// unlessEnded leaves a read behind when ctx ends, since one of standard input cannot be cut short.
func unlessEnded(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// complete extends the path before the cursor as far as all its matches agree.
func (b *browser) complete(line string, cursor int, key rune) (string, int, bool) {
	if key != '\t' {
		return "", 0, false
	}
	space := strings.LastIndexByte(line[:cursor], ' ')
	dir, typed := path.Split(line[space+1 : cursor])
	matches, err := b.resolve(dir + typed + "*")
	if space < 0 || err != nil {
		return line, cursor, true
	}
	common := matches[0].label()
	for _, match := range matches[1:] {
		for !strings.HasPrefix(match.label(), common) {
			common = common[:len(common)-1]
		}
	}
	rest, ok := strings.CutPrefix(common, typed)
	if !ok {
		return line, cursor, true
	}
	return line[:cursor] + rest + line[cursor:], cursor + len(rest), true
}

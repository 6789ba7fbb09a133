package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2

	// Shells report death by a signal as this plus the signal's number.
	exitSignalBase = 128
)

// Main runs the process's command line and returns its exit code. The first
// SIGINT or SIGTERM asks the command to stop; a second ends the process.
func Main() int {
	ctx, hurry := withHurry(owningProcess(context.Background()))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A reader that goes away becomes a write error, so commands still clean up.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		number, _ := secondSignal(signals).(syscall.Signal)
		if hurry.ask() {
			time.Sleep(hurryGrace)
		}
		os.Exit(exitSignalBase + int(number))
	}()

	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// run executes one command line and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SilenceErrors, root.SilenceUsage = true, true
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		addCompletions(root)
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = rejectUnknownHelpTopic
	}

	// Cobra's own errors have no type to tell them by, but all of them come
	// before a command's body starts.
	started := false
	walkCommands(root, func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			cmd.Args, cmd.RunE = rejectUnknownSubcommand, showHelp
		}
		if body := cmd.RunE; body != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return body(cmd, args)
			}
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || isClosedPipe(err) {
		return exitOK
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = interruption(err)
	}
	printError(stderr, err)
	if _, misuse := errors.AsType[usageError](err); misuse || !started {
		notef(stderr, "Run '%s --help' for usage.", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func walkCommands(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walkCommands(child, visit)
	}
}

// rejectUnknownSubcommand guards commands that only group others. Left alone,
// cobra answers a misspelt subcommand with the help page and success.
func rejectUnknownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	// Someone who begins with the verb needs the noun, not a noun that is spelt like it.
	var nouns []string
	for _, noun := range cmd.Commands() {
		if slices.ContainsFunc(noun.Commands(), func(verb *cobra.Command) bool { return verb.Name() == args[0] }) {
			nouns = append(nouns, noun.Name())
		}
	}
	if len(nouns) == 1 {
		return fmt.Errorf("unknown command %q; did you mean '%s %s %[1]s'?", args[0], cmd.CommandPath(), nouns[0])
	} else if len(nouns) > 1 {
		return fmt.Errorf("unknown command %q; it goes after one of %s", args[0], strings.Join(nouns, ", "))
	}
	cmd.SuggestionsMinimumDistance = 2
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean '%s %s'?", args[0], cmd.CommandPath(), similar[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// rejectUnknownHelpTopic keeps "help nope" from printing some other page with success.
func rejectUnknownHelpTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err != nil {
		return err
	}
	return rejectUnknownSubcommand(cmd, rest)
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// isClosedPipe reports whether the reader of our output has left, as head(1)
// does. A socket's EPIPE is no PathError, and stays a failure.
func isClosedPipe(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(pathErr.Err, syscall.EPIPE)
}

// printError escapes the text, which may quote a broker or a file, but keeps
// the line breaks that separate joined errors.
func printError(w io.Writer, err error) {
	lines := strings.Split(strings.TrimRight(err.Error(), "\n"), "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	notef(w, "klamm: %s", strings.Join(lines, "\n"))
}

// usageError is a mistake in the command line that a command's body found.
type usageError struct{ error }

// usagef formats an error that exits with the usage code.
func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// interruptedError says how far a command got before it was asked to stop.
type interruptedError struct{ progress string }

func (e interruptedError) Error() string { return "interrupted" + e.progress }
func (e interruptedError) Unwrap() error { return context.Canceled }

// interruption drops the text of whatever call the signal happened to cut short.
func interruption(err error) error {
	interrupted, _ := errors.AsType[interruptedError](err)
	return interrupted
}

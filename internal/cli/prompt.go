package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/klamm-io/klamm/internal/admin"
)

// maxSecretBytes bounds a file that holds a password, a token or a key.
const maxSecretBytes = 32 << 10

var errNoTerminal = errors.New("there is no terminal to ask at")

// confirm fails unless the answer on standard input is yes.
func confirm(cmd *cobra.Command, question string) error {
	_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "%s? [y/N] ", question)
	answer, err := awaitInput(cmd.Root().Context(), func() ([]byte, error) {
		return bufio.NewReader(io.LimitReader(cmd.InOrStdin(), maxSecretBytes)).ReadBytes('\n')
	})
	if err != nil || !isTerminal(cmd.InOrStdin()) {
		notef(cmd.ErrOrStderr(), "")
	}
	if admin.IsCanceled(cmd.Context()) {
		return cmd.Context().Err()
	}
	if !admits([]string{"y", "yes"}, strings.TrimSpace(answer)) {
		return errors.New("nothing was changed; --yes goes ahead without asking")
	}
	return nil
}

// awaitInput abandons a read when ctx ends, since nothing can interrupt it.
// Callers give the root's context: a command that only groups others has none.
func awaitInput(ctx context.Context, read func() ([]byte, error)) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return string(text), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// askSecret reads a line without showing it. If standard input carries data, it
// asks at the terminal that shows standard error.
func askSecret(cmd *cobra.Command, prompt string) (string, error) {
	tty, _ := cmd.InOrStdin().(*os.File)
	if !isTerminal(cmd.InOrStdin()) {
		if !isTerminal(cmd.ErrOrStderr()) {
			return "", errNoTerminal
		}
		var err error
		if tty, err = os.Open("/dev/tty"); err != nil {
			return "", errNoTerminal
		}
		defer func() { _ = tty.Close() }()
	}
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }() // An abandoned read would leave the echo off.
	_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "%s: ", escape(prompt))
	defer notef(cmd.ErrOrStderr(), "")
	secret, err := awaitInput(cmd.Root().Context(), func() ([]byte, error) { return term.ReadPassword(fd) })
	if err == nil && secret == "" {
		err = errors.New("nothing was typed")
	}
	return secret, err
}

// secretSource is where a secret may come from, strongest first. None is the
// command line, which other users of the machine can read.
type secretSource struct {
	flag, path string
	variable   string
	prompt     string
	// twice guards against a slip in a secret that nothing checks.
	twice bool
}

func (s secretSource) read(cmd *cobra.Command) (string, error) {
	if s.path != "" {
		text, err := readSmallFile(cmd, s.flag, s.path)
		text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
		if err == nil && (text == "" || strings.ContainsAny(text, "\r\n\x00")) {
			err = fmt.Errorf("--%s: %s must hold the secret alone, as one line of UTF-8", s.flag, s.path)
		}
		return text, err
	}
	if secret := os.Getenv(s.variable); secret != "" {
		return secret, nil
	}
	secret, err := askSecret(cmd, s.prompt)
	if errors.Is(err, errNoTerminal) {
		return "", usagef("%s: %w; give it with --%s or in %s", s.prompt, err, s.flag, s.variable)
	}
	if err != nil || !s.twice {
		return secret, err
	}
	again, err := askSecret(cmd, "Once more")
	if err == nil && again != secret {
		err = errors.New("the two differ, so nothing was changed")
	}
	return secret, err
}

// readSmallFile reads the file that a flag names, or standard input for "-".
func readSmallFile(cmd *cobra.Command, flag, path string) (string, error) {
	text, err := awaitInput(cmd.Root().Context(), func() ([]byte, error) {
		in := cmd.InOrStdin()
		if path != "-" {
			file, err := os.Open(path) //nolint:gosec // The user names the file.
			if err != nil {
				return nil, err
			}
			defer func() { _ = file.Close() }()
			in = file
		}
		return io.ReadAll(io.LimitReader(in, maxSecretBytes+1))
	})
	if err == nil && len(text) > maxSecretBytes {
		err = fmt.Errorf("%s is larger than the limit of %d bytes", path, maxSecretBytes)
	}
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return text, nil
}

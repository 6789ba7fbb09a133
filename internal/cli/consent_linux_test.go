package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// atTerminal runs a command line at a terminal of its own, types the answer, and returns the exit code and the screen.
func (s shell) atTerminal(answer, line string) (int, string) {
	s.t.Helper()
	check := func(err error) {
		if err != nil {
			s.t.Fatal(err)
		}
	}
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer func() { _ = keyboard.Close() }()
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer func() { _ = tty.Close() }()
	_, err = io.WriteString(keyboard, answer+"\n")
	check(err)
	code := run(s.t.Context(), append(strings.Fields(line), "-b", s.brokers), tty, tty, tty)
	_, err = io.WriteString(tty, "\x00")
	check(err)
	screen, err := bufio.NewReader(keyboard).ReadString(0)
	check(err)
	return code, screen
}

func TestDestructiveCommandsAskAtATerminal(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	sh.run("topic", "create", "a", "b", "c").ok()
	for _, step := range []struct {
		answer, line string
		code         int
		question     string
	}{
		{"", "topic delete a b", exitFailure, "Delete a, b with all records? [y/N]"},
		{"y", "topic delete a", exitOK, "Delete a with all records? [y/N]"},
		{"n", "topic delete b -y", exitOK, ""},
		{"n", "group reset g c --to end --dry-run", exitOK, ""},
		{"n", "group reset g c", exitUsage, ""},
		{"n", "group reset g c --to end", exitFailure, "Move the offsets of g"},
		{"n", "topic trim c -p 0 --before end", exitFailure, "Delete the records of partitions [0] of c before end? [y/N]"},
		{"n", "topic trim c --before soon", exitUsage, ""},
		{"n", "partition elect c", exitOK, ""},
		{"n", "partition elect c --unclean", exitFailure, "may lack acknowledged records"},
	} {
		code, screen := sh.atTerminal(step.answer, step.line)
		if code != step.code || !strings.Contains(screen, step.question) || strings.Contains(screen, "[y/N]") != (step.question != "") {
			t.Errorf("%q, answered %q, exited with %d and showed %q", step.line, step.answer, code, screen)
		}
	}
	sh.run("topic", "delete", "c").prints("Deleted topic c.\n") // A script is not asked.
	sh.run("group", "describe", "g").fails(exitFailure, "does not exist")
}

package cli

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

func TestMemberGoesOnWhereTheGroupStopped(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		sh := startShell(t, klammtest.WithTopic("t", 2))
		consume := func(more ...string) exit {
			return sh.run(append([]string{"consume", "t", "-g", "g", "--group-protocol", protocol}, more...)...)
		}
		sh.pipe(numberLines(1, 10), "produce", "t", "-p", "0").ok()
		consume("--from", "-8", "-n", "3").prints(numberLines(3, 5))
		sh.hasOffsets("g", "t:0=5 t:1=0")
		consume("--from", "start", "--committed").notes("--from does not apply to the 2 partitions").prints(numberLines(6, 10))
		consume().prints("")
		if d := sh.group("g"); d.State != "Empty" || d.Type != protocol || *d.Lag != 0 {
			t.Errorf("the group is %+v", d)
		}

		sh.pipe(numberLines(11, 13), "produce", "t", "-p", "0").ok()
		sh.trim(12)
		consume().fails(exitFailure, "at offset 10", "starts at 12", "group reset g --shift 0")
		sh.run("group", "reset", "g", "--shift", "0").shows("clamped to the start")
		consume().prints("13\n")
	})
}

// narrowPipe takes so many bytes, and then has no reader.
type narrowPipe struct{ room int }

func (p *narrowPipe) Write(b []byte) (int, error) {
	n := min(len(b), p.room)
	if p.room -= n; n < len(b) {
		return n, &fs.PathError{Op: "write", Path: "/dev/stdout", Err: syscall.EPIPE}
	}
	return n, nil
}

func TestMemberCommitsOnlyTheWholeLinesThatAClosedPipeTook(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	lines := numberLines(1, 50_000)
	sh.pipe(lines, "produce", "t").ok()
	for _, room := range []int{0, 1, 2, 5, outputBufferBytes, 100_001, len(lines) - 1} {
		var stderr bytes.Buffer
		group := fmt.Sprint("g", room)
		if code := run(t.Context(), []string{"consume", "t", "-g", group, "-b", sh.brokers}, nil, &narrowPipe{room}, &stderr); code != exitOK {
			t.Fatalf("exit code %d: %s", code, &stderr)
		}
		sh.hasOffsets(group, fmt.Sprint("t:0=", strings.Count(lines[:room], "\n")))
	}
}

func TestInterruptedMemberNeitherLosesNorRepeats(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe(numberLines(1, 300_000), "produce", "t").ok()
	member := sh.start("consume", "t", "-g", "g")
	member.expect("1") // It now waits for the pipe, with fetches still to make.
	member.interrupt()
	first := member.wait()
	first.fails(exitFailure, "interrupted")

	second := sh.start("consume", "t", "-g", "g")
	second.expect(fmt.Sprint(2 + strings.Count(first.stdout, "\n")))
	sh.pipe("late\n", "produce", "t").ok()
	second.wait().prints(numberLines(3+strings.Count(first.stdout, "\n"), 300_000))
	sh.run("consume", "t", "-g", "g").prints("late\n")
}

func TestMemberWaitsForItsShareAndLeavesTheRest(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		sh := startShell(t, klammtest.WithTopic("t", 2), klammtest.WithTopic("u", 1))
		sh.pipe("first\n", "produce", "t").ok()
		follower := sh.start("consume", "t", "-f", "-g", "g", "--group-protocol", protocol)
		follower.expect("first")

		// Only the newcomer reads u, and it is done although the follower keeps some of t.
		sh.pipe("mine\n", "produce", "u").ok()
		sh.run("consume", "t", "u", "-g", "g", "--group-protocol", protocol).prints("mine\n")

		var got []string
		for _, partition := range []string{"0", "1"} {
			sh.pipe(partition+"\n", "produce", "t", "-p", partition).ok()
			line, _ := follower.stdout.ReadString('\n')
			got = append(got, line)
		}
		if !slices.Equal(got, []string{"0\n", "1\n"}) {
			t.Errorf("after the other member left, the follower read %q", got)
		}
		follower.stop().prints("")
	})
}

func TestFollowingMemberTakesUpNewPartitions(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe("old\nlast\n", "produce", "t").ok()
	member := sh.start("consume", "t", "-f", "-g", "g", "--from", "-1")
	member.expect("last")
	sh.run("topic", "alter", "t", "-p", "2").ok()
	sh.pipe("a\nb\n", "produce", "t", "-p", "1").ok()
	member.expect("a")
	member.expect("b")
	member.stop().prints("")
	sh.hasOffsets("g", "t:0=2 t:1=2")
}

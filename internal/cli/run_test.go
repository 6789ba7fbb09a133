package cli

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestMistakesExitWithTheUsageCode(t *testing.T) {
	t.Parallel()
	address, _ := serveLoopback(t, func(net.Conn, int) { t.Error("a wrong command line reached the broker") })
	for line, want := range map[string]string{
		"topic craete t":                         "did you mean 'klamm topic create'",
		"topic create":                           "name a topic",
		"topic create t t":                       "twice",
		"topic create t --bogus":                 "unknown flag",
		"topic create t -p 0":                    "--partitions must be more than zero",
		"topic create t -r 40000":                "out of range",
		"topic create t -c retention.ms":         "key=value",
		"topic create t -c a=1 -c a=2":           "twice",
		"topic alter t":                          "nothing to change",
		"topic alter t -c a=1 --delete-config a": "both",
		"topic list --timeout 0s":                "--timeout",
		"topic list -b PLAINTEXT://" + address:   "host:port",
		"produce t hello":                        "standard input",
		"produce t --acks 2":                     "all, 1 or 0",
		"produce t --compression brotli":         "zstd",
		"produce t -H trace":                     "key=value",
		"produce t --json -k k":                  "together",
		"produce t --key-separator=":             "at least one character",
		"produce t --repartition":                "needs --json",
		"consume t --from yesterday":             "--from takes",
		"consume t --from end":                   "--follow",
		"consume t -n 0":                         "--count",
		"consume t --json --headers":             "together",
		"bench -n 5 -d 1s":                       "together",
		"bench --topic t -p 2":                   "together",
		"bench --size 1":                         "--size must be from 16",
		"bench --producers 0":                    "--producers",
	} {
		shell{t, address}.run(strings.Fields(line)...).fails(exitUsage, want, "--help")
	}
	execute(t, nil, "prodce").fails(exitUsage, "did you mean 'klamm produce'")
	for line, want := range map[string]string{
		"create topic t":        "it goes after one of connect, token, topic",
		"redrive q":             "did you mean 'klamm queue redrive'",
		"group lag":             "did you mean 'klamm group describe'",
		"user set a b":          `"b" is an argument too many for: klamm user set USER`,
		"doctor -b 127.0.0.1:x": "host:port",
		"version now":           "takes no arguments",
		"config check":          "name one properties file",
		"config check a b":      "name one properties file",
		"log dump":              "name a .log file or a partition directory",
		"serve a b":             "at most one properties file",
		"help nope":             `unknown command "nope"`,
		"help topic craete":     "did you mean 'klamm topic create'",
	} {
		execute(t, nil, strings.Fields(line)...).fails(exitUsage, want)
	}
	execute(t, nil, "help").ok()
	execute(t, nil, "help", "topic", "create").prints(execute(t, nil, "topic", "create", "--help").ok())
}

func TestVersionForScripts(t *testing.T) {
	t.Parallel()
	report := decodeOutput[versionReport](execute(t, nil, "version", "--json"))
	execute(t, nil, "--version").prints("klamm " + report.Version + "\n")
}

func TestClosedOutputPipeIsQuiet(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = writer.Close() })
	_ = reader.Close()
	var stderr bytes.Buffer
	if code := run(t.Context(), []string{"version"}, nil, writer, &stderr); code != exitOK || stderr.Len() > 0 {
		t.Errorf("exited with %d and said %q", code, &stderr)
	}

	socketErr := fmt.Errorf("send: %w", &net.OpError{Op: "write", Err: os.NewSyscallError("write", syscall.EPIPE)})
	if isClosedPipe(socketErr) {
		t.Error("a broken connection passed for a closed output")
	}
}

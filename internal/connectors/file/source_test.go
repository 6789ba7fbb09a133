package file

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t *testing.T, path, text string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, err)
	must(t, f.Close())
}

func envFor(roots string) connect.Env {
	return connect.Env{Connector: "c", Logger: slog.New(slog.DiscardHandler), Worker: connect.Config{keyRoots: roots}}
}

// tail reads a file, and if it restarts, does so from the stored offset before each poll.
type tail struct {
	t            *testing.T
	path, format string
	restarts     bool
	offset       connect.Fields
	source       *source
}

func bothWays(t *testing.T, name string, test func(*testing.T, *tail)) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint(name, " restarts=", restarts), func(t *testing.T) {
			r := &tail{t: t, path: filepath.Join(t.TempDir(), "app.log"), restarts: restarts}
			defer r.stop()
			test(t, r)
		})
	}
}

func (r *tail) stop() {
	if r.source != nil {
		must(r.t, r.source.Close())
	}
	r.source = nil
}

func (r *tail) lines() (lines []string, _ error) {
	for idle := 0; idle < 3; idle++ {
		if r.source == nil {
			env := connect.SourceEnv{Env: envFor(filepath.Dir(r.path)), Offset: func(context.Context, connect.Fields) (connect.Fields, error) { return r.offset, nil }}
			s, err := openSource(r.t.Context(), env, connect.Config{keyFile: r.path, keyTopic: "t", keyBatch: "2", keyMaxLine: "2000", keyFormat: r.format})
			must(r.t, err)
			r.source = s.(*source)
		}
		records, err := r.source.next()
		if unlessMissing(err) != nil {
			return lines, err
		}
		for _, record := range records {
			lines, r.offset, idle = append(lines, fmt.Sprintf("%s", record.Value.Value)), record.Position.Offset, -1
		}
		if r.restarts && len(records) > 0 {
			r.stop()
		}
	}
	if r.restarts {
		r.stop()
	}
	return lines, nil
}

func (r *tail) want(want ...string) {
	r.t.Helper()
	if got, err := r.lines(); err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("got %q, %v, want %q", got, err, want)
	}
}

func TestLines(t *testing.T) {
	bothWays(t, "ends", func(t *testing.T, r *tail) {
		r.want()
		add(t, r.path, "\xef\xbb")
		r.want()
		add(t, r.path, "\xbfa\r\n\nb\rc\r")
		r.want("a", "", "b")
		add(t, r.path, "\nha")
		r.want("c")
		add(t, r.path, "lf\n")
		r.want("half")
	})
	for bad, advice := range map[string]string{"\xff": keyFormat, strings.Repeat("x", 2001): keyMaxLine, strings.Repeat("x", 100_000): keyMaxLine} {
		bothWays(t, advice, func(t *testing.T, r *tail) {
			add(t, r.path, "a\n"+bad+"\nb\n")
			if got, err := r.lines(); len(got) != 1 || !strings.Contains(fmt.Sprint(err), advice) || !strings.Contains(err.Error(), "byte 2 ") {
				t.Fatalf("got %q, %v", got, err)
			}
			r.stop()
			r.offset["position"] = connect.Int64(len(bad) + 3)
			r.want("b")
		})
	}
	bothWays(t, "bytes from an offset of Kafka's", func(t *testing.T, r *tail) {
		r.format, r.offset = "bytes", connect.Fields{"position": connect.Int64(2)}
		add(t, r.path, "a\n\xff\n")
		r.want("\xff")
	})
}

// addInOrder adds each file's name to it, and makes each newer than the one before.
func addInOrder(t *testing.T, dir string, names ...string) {
	t.Helper()
	for i, name := range names {
		add(t, filepath.Join(dir, name), name+"\n")
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(int64(1000+i), 0)))
	}
}

func TestRotation(t *testing.T) {
	bothWays(t, "rename", func(t *testing.T, r *tail) {
		add(t, r.path, "a\n")
		r.want("a")
		must(t, os.Rename(r.path, r.path+".1"))
		r.want()
		add(t, r.path, "")
		r.want()
		add(t, r.path+".1", "late\ntorn")
		add(t, r.path, "a\nb\n")
		r.want("late", "torn", "a", "b")
	})
	bothWays(t, "several renames", func(t *testing.T, r *tail) {
		add(t, r.path, "a\n")
		r.want("a")
		must(t, os.Rename(r.path, r.path+".3"))
		for i, suffix := range []string{".4", ".3", ".2", ".bak", ".1.gz", ".1", ""} {
			add(t, r.path+suffix, "in"+suffix+"\n")
			must(t, os.Chtimes(r.path+suffix, time.Time{}, time.Unix(int64(1000+i), 0)))
		}
		r.want("in.3", "in.2", "in.1", "in")
	})
	bothWays(t, "beside other numbered logs", func(t *testing.T, r *tail) {
		dir := filepath.Dir(r.path)
		r.path = filepath.Join(dir, "web1.log")
		add(t, r.path, "a\n")
		r.want("a")
		must(t, os.Rename(r.path, r.path+".2"))
		addInOrder(t, dir, "web1.log.2", "web2.log.2", "web10.log.2", "web1.log.1", "web2.log.1", "web1.log")
		r.want("web1.log.2", "web1.log.1", "web1.log")
	})
	t.Run("compressed while it is open", func(t *testing.T) {
		dir := t.TempDir()
		r := &tail{t: t, path: filepath.Join(dir, "app.log")}
		defer r.stop()
		addInOrder(t, dir, "app.log")
		r.want("app.log")
		must(t, os.Remove(r.path))
		add(t, r.path+".2", "app.log\n")
		must(t, os.Chtimes(r.path+".2", time.Time{}, time.Unix(1001, 0)))
		addInOrder(t, dir, "app.log.9", "app.log.2.gz", "app.log.1", "app.log")
		r.want("app.log.1", "app.log")
	})
	bothWays(t, "copy and truncate", func(t *testing.T, r *tail) {
		add(t, r.path, "a\n")
		r.want("a")
		add(t, r.path+".1", "a\nb\n")
		must(t, os.WriteFile(r.path, []byte("longer\n"), 0o600))
		r.want("b", "longer")
	})
	bothWays(t, "truncate with the same start", func(t *testing.T, r *tail) {
		header := strings.Repeat("h", 1500)
		add(t, r.path, header+"\na\n")
		r.want(header, "a")
		must(t, os.WriteFile(r.path, []byte(header+"\nb\nc\n"), 0o600))
		r.want(header, "b", "c")
	})
	bothWays(t, "restored with another inode", func(t *testing.T, r *tail) {
		line := strings.Repeat("h", 1500)
		add(t, r.path, line+"\n")
		r.want(line)
		r.stop()
		add(t, r.path+"~", line+"\nb\n")
		must(t, os.Rename(r.path+"~", r.path))
		r.want("b")
	})
}

func TestRoots(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must(t, os.Mkdir("root", 0o700))
	add(t, "outside", "x\n")
	must(t, os.Symlink("../outside", "root/out"))
	must(t, os.Symlink("new", "root/in"))
	must(t, syscall.Mkfifo("root/fifo", 0o600))
	for _, c := range [][3]string{
		{"root", "root/new", ""}, {"other, root", dir + "/root/in", ""},
		{"", "root/new", "set " + keyRoots}, {"root", "root/../outside", "is outside"}, {"root", "root2/x", "is outside"},
		{"root", "root/out", "a link must"}, {"root", "root/fifo", "not a regular file"}, {"root", "root", "director"},
	} {
		env, cfg := envFor(c[0]), connect.Config{keyFile: c[1]}
		s, openErr := openSink(t.Context(), connect.SinkEnv{Env: env}, cfg)
		if openErr == nil {
			must(t, s.Close())
		}
		validErr := connector("").Validate(t.Context(), env, cfg)
		if (openErr == nil) != (c[2] == "") || (validErr == nil) != (c[2] == "") || !strings.Contains(fmt.Sprint(openErr), c[2]) {
			t.Errorf("%q: got %v and %v", c, openErr, validErr)
		}
	}
}

func TestTheTopicIsCheckedWithTheConfig(t *testing.T) {
	source, _ := Plugins()[0].(connect.SourceConnector)
	topic := source.Settings[slices.IndexFunc(source.Settings, func(s connect.Setting) bool { return s.Name == keyTopic })]
	for name, legal := range map[string]bool{
		"App_1.log-lines": true, strings.Repeat("t", 249): true,
		strings.Repeat("t", 250): false, "bad topic!": false, "a,b": false, "ü": false, ".": false, "..": false,
	} {
		if err := topic.Check(name); (err == nil) != legal {
			t.Errorf("%q: %v", name, err)
		}
	}
}

//go:build integration

package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The superuser of a postgresServer, and its database.
const (
	postgresUser     = "postgres"
	postgresPassword = "postgres-secret"
	postgresDatabase = "postgres"
)

// postgresServer is a PostgreSQL on 127.0.0.1 that runs until its test ends.
type postgresServer struct {
	port     int
	dir      string
	owner    *syscall.Credential // nil unless the test is root, as which PostgreSQL will not run
	settings []string
	running  *process
}

// postgresProgram returns the path of one of PostgreSQL's programs, which Debian keeps off the PATH.
func postgresProgram(t *testing.T, name string) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return program(t, name)
}

// startPostgres runs a new server with wal_level=logical and further settings, each as name=value.
func startPostgres(t *testing.T, settings ...string) *postgresServer {
	t.Helper()
	initdb := postgresProgram(t, "initdb")
	// Not t.TempDir, whose parent is closed to other users.
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // See above.
	must(t, err)
	s := &postgresServer{port: freePorts(t, 1)[0], dir: dir, settings: settings}
	t.Cleanup(func() {
		if s.running != nil {
			_ = s.running.cmd.Process.Signal(syscall.SIGQUIT) // It may have ended.
			if <-s.running.ended; t.Failed() {
				t.Logf("postgres wrote:\n%s", s.running.output())
			}
		}
		_ = os.RemoveAll(dir)
	})
	password := filepath.Join(dir, "password")
	must(t, os.WriteFile(password, []byte(postgresPassword), 0o644))
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		must(t, err)
		uid, err := strconv.Atoi(nobody.Uid)
		must(t, err)
		gid, err := strconv.Atoi(nobody.Gid)
		must(t, err)
		must(t, os.Chown(dir, uid, gid))
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	output, err := s.command(initdb, "-D", "data", "-U", postgresUser, "--pwfile", password, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.start(t)
	return s
}

func (s *postgresServer) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = s.dir, &syscall.SysProcAttr{Credential: s.owner}, 10*time.Second
	return cmd
}

// start runs the server again after kill, and waits until it takes queries.
func (s *postgresServer) start(t *testing.T) {
	t.Helper()
	args := []string{"-D", "data", "-p", strconv.Itoa(s.port)}
	// A killed process loses nothing that it has written, so there is no need to sync.
	for _, setting := range append([]string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "wal_level=logical", "fsync=off", "dynamic_shared_memory_type=mmap"}, s.settings...) {
		args = append(args, "-c", setting)
	}
	eventually(t, func() error {
		if s.running == nil {
			p := &process{cmd: s.command(postgresProgram(t, "postgres"), args...), ended: make(chan struct{})}
			p.cmd.Stdout, p.cmd.Stderr = p, p
			must(t, p.cmd.Start())
			go func() {
				defer close(p.ended)
				_ = p.cmd.Wait() // The output says why.
			}()
			s.running = p
		}
		select {
		case <-s.running.ended:
			// It refuses to start while a backend of the killed server is still there.
			output := s.running.output()
			s.running = nil
			return fmt.Errorf("postgres ended:\n%s", output)
		default:
			_, err := s.try(t.Context(), "SELECT 1")
			return err
		}
	})
}

// kill ends the server and its backends with SIGKILL.
func (s *postgresServer) kill(t *testing.T) {
	t.Helper()
	backends := s.query(t, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
	must(t, s.running.cmd.Process.Kill())
	for _, backend := range backends {
		pid, err := strconv.Atoi(backend)
		must(t, err)
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have noticed already.
	}
	<-s.running.ended
	s.running = nil
}

// url is what pgx and PostgreSQL's own programs connect to.
func (s *postgresServer) url() string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", postgresUser, postgresPassword, s.port, postgresDatabase)
}

// query runs statements that must succeed, as one transaction. It returns the rows of the last, with | between the columns and NULL for a null.
func (s *postgresServer) query(t *testing.T, statements string) []string {
	t.Helper()
	rows, err := s.try(t.Context(), statements)
	must(t, err)
	return rows
}

// try is query for statements that may fail.
func (s *postgresServer) try(ctx context.Context, statements string) (rows []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.url())
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, row := range results[len(results)-1].Rows {
		columns := make([]string, len(row))
		for i, column := range row {
			if columns[i] = string(column); column == nil {
				columns[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(columns, "|"))
	}
	return rows, nil
}

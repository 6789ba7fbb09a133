//go:build integration

package integration

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// The account that a mariadb has, which may do anything in the database "test".
const (
	mariadbUser     = "klamm"
	mariadbPassword = "maria-secret"
)

// mariadb is a server on loopback that runs until its test ends.
type mariadb struct {
	*process
	port int
	// db is connected to the database "test".
	db   *sql.DB
	args []string
}

// startMariaDB starts an empty server, with any further options of mariadbd.
func startMariaDB(t *testing.T, options ...string) *mariadb {
	t.Helper()
	// Not t.TempDir, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("", "maria") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve",
		"--innodb-log-file-size=16M", "--innodb-buffer-pool-size=64M"}
	if os.Getuid() == 0 {
		common = append(common, "--user=root")
	}
	command{args: append(append([]string{"mariadb-install-db"}, common...), "--skip-test-db")}.run(t)

	m := &mariadb{port: freePorts(t, 1)[0]}
	setup := writeFile(t, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS test CHARACTER SET utf8mb4;\n"+
		"GRANT ALL ON test.* TO '%s'@'127.0.0.1' IDENTIFIED BY '%s';\n", mariadbUser, mariadbPassword))
	m.args = append(append([]string{"mariadbd"}, common...), "--bind-address=127.0.0.1", fmt.Sprintf("--port=%d", m.port),
		"--socket="+filepath.Join(dir, "socket"), "--pid-file="+filepath.Join(dir, "pid"), "--init-file="+setup)
	m.args = append(m.args, options...)

	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.DBName = "tcp", fmt.Sprintf("127.0.0.1:%d", m.port), "test"
	cfg.User, cfg.Passwd, cfg.Logger = mariadbUser, mariadbPassword, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	must(t, err)
	m.db = sql.OpenDB(connector)
	t.Cleanup(func() { _ = m.db.Close() })
	m.start(t)
	return m
}

// start runs the server, as after a kill, and waits until it answers.
func (m *mariadb) start(t *testing.T) {
	t.Helper()
	m.process = command{args: m.args}.start(t)
	m.await(t, func() error { return m.db.PingContext(t.Context()) })
}

// url is a connector's connection.url.
func (m *mariadb) url() string { return fmt.Sprintf("jdbc:mariadb://127.0.0.1:%d/test", m.port) }

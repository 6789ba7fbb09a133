//go:build integration

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// startThreeBrokers returns the nodes of a cluster without security, and their addresses.
func startThreeBrokers(t *testing.T) (nodes []*process, brokers string) {
	ports := freePorts(t, 9)
	var addresses []string
	for i := range 3 {
		addresses = append(addresses, fmt.Sprintf("127.0.0.1:%d", ports[i]))
		nodes = append(nodes, command{args: []string{klamm, "serve", writeFile(t, fmt.Sprintf(`node.id=%d
log.dirs=%s
process.roles=broker,controller
listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:%d,2@127.0.0.1:%d,3@127.0.0.1:%d
klamm.http.listener=127.0.0.1:%d
default.replication.factor=3
min.insync.replicas=2
num.partitions=3
offsets.topic.replication.factor=3
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=3
transaction.state.log.num.partitions=3
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000`, i+1, t.TempDir(), addresses[i], ports[3+i], ports[3], ports[4], ports[5], ports[6+i]))}}.start(t))
	}
	for i, node := range nodes {
		node.await(t, func() error {
			response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/readyz", ports[6+i]))
			if err != nil {
				return err
			}
			if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
				return fmt.Errorf("the node is not ready: %s", response.Status)
			}
			return nil
		})
	}
	return nodes, strings.Join(addresses, ",")
}

// churn inserts, updates, renumbers and deletes orders until ctx ends, through any outage.
func (s *postgresServer) churn(ctx context.Context) {
	random := rand.New(rand.NewPCG(1, 2))
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(ctx, s.url())
		for ; err == nil && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			// Not under ctx, which would leave it open whether the last one commits.
			err = conn.Exec(context.WithoutCancel(ctx), fmt.Sprintf(`
				INSERT INTO orders VALUES (%d, 0, md5(random()::text)) ON CONFLICT DO NOTHING;
				UPDATE orders SET amount = amount + 1 WHERE id = %d;
				DELETE FROM orders WHERE id = %d;
				UPDATE orders SET id = %[4]d WHERE id = %[5]d AND NOT EXISTS (SELECT FROM orders WHERE id = %[4]d)`,
				random.IntN(4000), random.IntN(4000), random.IntN(4000), random.IntN(4000), random.IntN(4000))).Close()
		}
		if conn != nil {
			_ = conn.Close(ctx) // It may be broken.
		}
	}
}

func TestCaptureIntoMariaDBThroughKills(t *testing.T) {
	source, target := startPostgres(t), startMariaDB(t)
	nodes, brokers := startThreeBrokers(t)
	source.query(t, `CREATE TABLE orders (id int PRIMARY KEY, amount bigint, note text);
		INSERT INTO orders SELECT id, 0, md5(id::text) FROM generate_series(1, 2000) id`)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() { source.churn(ctx) })
	defer writer.Wait()
	defer stop()

	const properties = "exactly.once.source.support=enabled\nconsumer.isolation.level=read_committed\nsession.timeout.ms=3000\nconsumer.session.timeout.ms=3000\nconsumer.heartbeat.interval.ms=500"
	workers := []*connectWorker{startDistributed(t, brokers, properties), startDistributed(t, brokers, properties)}
	workers[0].run(t, "capture", 1, source.captureConfig("public", "exactly.once.support=required"))
	workers[0].run(t, "copy", 2, map[string]string{
		"connector.class": "JdbcSinkConnector", "tasks.max": "2", "topics": "shop.public.orders", "table.name.format": "orders",
		"connection.url": target.url(), "connection.user": mariadbUser, "connection.password": mariadbPassword,
		"insert.mode": "upsert", "pk.mode": "record_key", "delete.enabled": "true", "auto.create": "true",
	})
	// Each kill strikes a pipeline that is flowing.
	marker := 10000
	flowing := func(after string) {
		marker++
		start := time.Now()
		source.query(t, fmt.Sprintf("INSERT INTO orders VALUES (%d, 0, 'marker')", marker))
		eventually(t, func() error {
			if err := target.db.QueryRowContext(t.Context(), "SELECT id FROM orders WHERE id = ?", marker).Scan(new(int)); err != nil {
				return fmt.Errorf("after %s: %w", after, err)
			}
			return nil
		})
		t.Logf("a row crossed %v after %s", time.Since(start).Round(time.Millisecond), after)
	}
	flowing("the start")

	owner := workers[0].awaitTasks(t, "capture", 1, "RUNNING").Tasks[0].Worker
	if workers[0].id != owner {
		slices.Reverse(workers)
	}
	workers[0].kill()
	flowing("the kill of the worker")
	nodes[0].kill()
	flowing("the kill of a broker")
	source.kill(t)
	source.start(t)
	flowing("the kill of PostgreSQL")

	stop()
	writer.Wait()
	const all = "SELECT concat(id, ' ', amount, ' ', note) FROM orders ORDER BY id"
	want := source.query(t, all)
	eventually(t, func() error {
		if got := target.query(t, all); !slices.Equal(got, want) {
			return fmt.Errorf("MariaDB's %d rows differ from PostgreSQL's %d", len(got), len(want))
		}
		return nil
	})
	if changed := source.query(t, "SELECT count(*) FROM orders WHERE amount > 0"); changed[0] == "0" {
		t.Error("no row was updated")
	}
	workers[1].awaitTasks(t, "capture", 1, "RUNNING")
	workers[1].awaitTasks(t, "copy", 2, "RUNNING")
}

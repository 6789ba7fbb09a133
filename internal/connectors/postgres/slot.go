package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/klamm-io/klamm/connect"
)

const startOver = "to start over, stop the connector and reset its offsets"

// slot is the state of the connector's replication slot.
type slot struct {
	name           string
	exists, lost   bool
	user           string // the process that reads it, if any
	confirmed, end pglogrepl.LSN
}

func checkServer(ctx context.Context, db *session) error {
	rows, err := db.query(ctx, `SELECT current_setting('server_version_num')::int >= 130000 AS recent, current_setting('wal_level') AS level`)
	switch {
	case err != nil:
		return err
	case len(rows) != 1 || rows[0]["recent"] != "t":
		return errors.New("change capture needs PostgreSQL 13 or later")
	case rows[0]["level"] != "logical":
		return fmt.Errorf("the server has wal_level=%s: set it to logical and restart the server", rows[0]["level"])
	}
	return nil
}

func findSlot(ctx context.Context, db *session, name string) (slot, error) {
	rows, err := db.query(ctx, `
SELECT plugin = 'pgoutput' AND database = current_database() AS fits, active_pid, wal_status,
  coalesce(confirmed_flush_lsn, '0/0') AS confirmed,
  CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END AS last
FROM pg_replication_slots WHERE slot_name = $1`, name)
	if err != nil || len(rows) == 0 {
		return slot{name: name}, err
	}
	r := rows[0]
	if r["fits"] != "t" {
		return slot{}, fmt.Errorf("the replication slot %s is not for pgoutput in this database: choose another slot.name", name)
	}
	s := slot{name: name, exists: true, lost: r["wal_status"] == "lost", user: r["active_pid"]}
	return s, errors.Join(s.confirmed.Scan(r["confirmed"]), s.end.Scan(r["last"]))
}

// check says why reading cannot go on from a position, whose lsn is 0 if there is none.
// The server would not: it starts at the slot's own position if that is later.
func (s slot) check(from pglogrepl.LSN) error {
	switch {
	case s.user != "":
		return connect.Retry(fmt.Errorf("the replication slot %s is in use by PostgreSQL's process %s", s.name, s.user))
	case s.lost:
		return fmt.Errorf("the server has invalidated the replication slot %s (see max_slot_wal_keep_size), so changes are lost: drop the slot; %s", s.name, startOver)
	case from == 0:
		return nil
	case !s.exists:
		return fmt.Errorf("the replication slot %s does not exist, so the changes after the stored position %s are lost; %s", s.name, from, startOver)
	case s.confirmed > from:
		return fmt.Errorf("the replication slot %s is at %s, ahead of the stored position %s, so the changes between are lost: it was made anew or something else reads it; %s", s.name, s.confirmed, from, startOver)
	case from > s.end:
		return fmt.Errorf("the stored position %s is past the end of the server's log at %s: this is another server, or it was restored; %s", from, s.end, startOver)
	}
	return nil
}

// createSlot returns the point from which a new slot streams, and the name of a snapshot of exactly what
// was committed before it. That can be imported until the session is used again. It waits for open transactions to end.
func createSlot(ctx context.Context, replication *session, name string, temporary bool) (pglogrepl.LSN, string, error) {
	created, err := pglogrepl.CreateReplicationSlot(ctx, replication.PgConn, identifier(name), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if err != nil {
		return 0, "", fmt.Errorf("creating the replication slot %s: %w", name, classify(err))
	}
	lsn, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	return lsn, created.SnapshotName, err
}

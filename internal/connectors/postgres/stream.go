package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/klamm-io/klamm/connect"
)

// stream is a replication connection that reads the slot.
type stream struct {
	session  *session
	reported time.Time
}

func startStream(ctx context.Context, db *session, o *options, from pglogrepl.LSN) (*stream, error) {
	replication, err := dial(ctx, o, true)
	if err != nil {
		return nil, err
	}
	name := o.Config["slot.name"]
	// In version 1 the server holds a transaction until it commits, on its disk if it is large.
	err = classify(pglogrepl.StartReplication(ctx, replication.PgConn, identifier(name), from, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names " + literal(identifier(o.Config["publication.name"]))},
	}))
	if err == nil {
		// Only now can no one else move the slot.
		var held slot
		if held, err = findSlot(ctx, db, name); err == nil {
			held.user = ""
			err = held.check(from)
		}
	}
	if err != nil {
		replication.close()
		return nil, fmt.Errorf("reading the replication slot %s: %w", name, err)
	}
	return &stream{session: replication}, nil
}

// report tells the server that the task is alive and what the slot may forget, which is nothing if committed is 0.
// It goes by the clock, because the server's requests for it queue behind the changes.
func (s *stream) report(committed pglogrepl.LSN, now bool) error {
	if !now && time.Since(s.reported) < pollWait {
		return nil
	}
	s.reported = time.Now()
	if err := s.session.Conn().SetWriteDeadline(s.reported.Add(connectTimeout)); err != nil {
		return classify(err)
	}
	// The reply says how far the server has read.
	return classify(pglogrepl.SendStandbyStatusUpdate(context.Background(), s.session.PgConn,
		pglogrepl.StandbyStatusUpdate{WALWritePosition: committed, ReplyRequested: true}))
}

// step passes one message to the decoder, and returns false at the deadline.
func (s *stream) step(ctx context.Context, deadline time.Time, d *decoder) (bool, error) {
	message, err := s.session.receive(deadline)
	switch m := message.(type) {
	case nil:
		return false, err
	case *pgproto3.CopyData:
		return true, d.decode(ctx, m.Data)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return false, connect.Retry(errors.New("the server has ended the replication stream"))
	}
	return true, nil
}

// close may be called on nil.
func (s *stream) close() {
	if s != nil {
		s.session.close()
	}
}

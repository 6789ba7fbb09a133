package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func configWith(pairs ...string) connect.Config {
	cfg := connect.Config{}
	for _, s := range settings {
		cfg[s.Name] = s.Default
	}
	cfg["topic.prefix"] = "shop"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		cfg[name] = value
	}
	return cfg
}

func optionsWith(t *testing.T, pairs ...string) *options {
	t.Helper()
	o, err := parseOptions(configWith(pairs...))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// wire joins strings as they are and numbers in big-endian order.
func wire(parts ...any) (b []byte) {
	for _, part := range parts {
		if text, ok := part.(string); ok {
			part = []byte(text)
		}
		var err error
		if b, err = binary.Append(b, binary.BigEndian, part); err != nil {
			panic(err)
		}
	}
	return b
}

func logged(parts ...any) []byte { return wire("w", [3]int64{}, wire(parts...)) }
func keepalive(lsn int64) []byte { return wire("k", lsn, int64(0), false) }
func tuple(id string) []byte     { return wire(int16(1), "t", int32(len(id)), id) }

// replay is what a server sends from an LSN on. Table 1 is public.a and 2 is public.b.
func replay(from int64) (messages [][]byte) {
	for i, name := range []string{"a", "b"} {
		messages = append(messages, logged("R", int32(i+1), "public\x00"+name+"\x00d", int16(1), "\x01id\x00", int32(25), int32(-1)))
	}
	for i, changes := range [][][]byte{
		{logged("I", int32(1), "N", tuple("x")), logged("I", int32(2), "N", tuple("y")), keepalive(999), logged("I", int32(1), "N", tuple("z"))},
		{logged("U", int32(1), "K", tuple("x"), "N", tuple("w"))},
		{logged("T", int32(2), "\x00", int32(1), int32(2)), logged("I", int32(1), "N", tuple("v"))},
	} {
		// Each commit starts where the one before ends.
		if commit := int64(100 + 10*i); commit >= from {
			messages = append(append(messages, logged("B", commit, int64(0), int32(i))), changes...)
			messages = append(messages, logged("C\x00", commit, commit+10, int64(0)))
		}
	}
	return append(messages, keepalive(200))
}

func decoderAt(o *options, at position) *decoder {
	return newDecoder(o, slog.New(slog.DiscardHandler), &batch{at: at}, func(_ context.Context, r relation) (relation, error) { return r, nil })
}

func drain(t *testing.T, d *decoder) (events []string, positions []position) {
	t.Helper()
	for _, message := range replay(int64(d.out.at.lsn)) {
		if err := d.decode(t.Context(), message); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range d.out.take() {
		at, err := parsePosition(r.Position.Offset)
		if err != nil {
			t.Fatal(err)
		}
		op, _ := r.Value.Field("op")
		events, positions = append(events, fmt.Sprintf("%s %v %v", strings.TrimPrefix(r.Topic, "shop.public."), op.Value, r.Key.Value)), append(positions, at)
	}
	return events, positions
}

func TestResumesAfterEachRecord(t *testing.T) {
	o := optionsWith(t, "skipped.operations=none")
	want := []string{"a c [x]", "b c [y]", "a c [z]", "a d [x]", "a <nil> [x]", "a c [w]", "a t <nil>", "b t <nil>", "a c [v]"}
	events, positions := drain(t, decoderAt(o, position{lsn: 1}))
	if !slices.Equal(events, want) || positions[len(positions)-1] != (position{lsn: 200}) {
		t.Fatalf("got %q at %v", events, positions)
	}
	// The records of one change come again unless the last of them was stored.
	for i, next := range []int{1, 2, 3, 3, 3, 6, 6, 8} {
		if got, _ := drain(t, decoderAt(o, positions[i])); !slices.Equal(got, want[next:]) {
			t.Errorf("after record %d came %q", i, got)
		}
	}
	if got, _ := drain(t, decoderAt(optionsWith(t, "table.exclude.list=PUBLIC.b"), positions[1])); got[0] != "a c [z]" {
		t.Errorf("with a new filter came %q", got)
	}
}

func TestStopsAtTheSnapshot(t *testing.T) {
	d := decoderAt(optionsWith(t), position{lsn: 1, snapshot: true})
	d.restart(&snapshot{lsn: 105})
	if events, positions := drain(t, d); len(events) != 3 || positions[2] != (position{lsn: 105, snapshot: true}) {
		t.Fatalf("got %q at %v", events, positions)
	}
}

func TestPositionMovesWithoutRecords(t *testing.T) {
	d := decoderAt(optionsWith(t, "schema.exclude.list=public"), position{lsn: 1})
	if events, positions := drain(t, d); !slices.Equal(events, []string{" <nil> <nil>"}) || positions[0].lsn != 200 {
		t.Fatalf("got %q at %v", events, positions)
	}
	if again := d.out.take(); again != nil {
		t.Fatalf("a position that has not moved gave %v", again)
	}
}

func TestDamagedMessagesDoNotPanic(t *testing.T) {
	random, o, refused := rand.New(rand.NewPCG(1, 1)), optionsWith(t), 0
	for range 500 {
		d := decoderAt(o, position{lsn: 1})
		for _, message := range replay(0) {
			switch at := random.IntN(len(message)); random.IntN(8) {
			case 0:
				message = message[:at]
			case 1:
				message[at] ^= 1
			}
			if d.decode(t.Context(), message) != nil {
				refused++
			}
		}
	}
	if refused == 0 {
		t.Fatal("no message was refused")
	}
}

package postgres

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/klamm-io/klamm/connect"
)

func TestFaultsNameTheirSetting(t *testing.T) {
	for _, bad := range []string{
		"message.key.columns=a:b", "column.mask.with.5.chars=a.b.c", "slot.drop.on.stop=true",
		"table.include.list=(", "schema.exclude.list=b", "unavailable.value.placeholder=hex:z",
	} {
		_, err := parseOptions(configWith("schema.include.list=a", "provide.transaction.metadata=False", bad))
		if fault, ok := errors.AsType[*connect.SettingError](err); !ok || !strings.HasPrefix(bad, fault.Name+"=") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

func TestSlotNeverSkips(t *testing.T) {
	for want, s := range map[string]slot{
		"<nil>":          {exists: true, confirmed: 5, end: 5},
		"does not exist": {},
		"invalidated":    {exists: true, lost: true, end: 9},
		"ahead":          {exists: true, confirmed: 6, end: 9},
		"past the end":   {exists: true, end: 4},
		"in use":         {exists: true, user: "7", confirmed: 6},
	} {
		err := s.check(5)
		if _, retry := errors.AsType[*connect.RetryError](err); !strings.Contains(fmt.Sprint(err), want) || retry != (want == "in use") {
			t.Errorf("%+v gave %v, want %s", s, err, want)
		}
	}
}

func TestOnlyPassingErrorsAreRetried(t *testing.T) {
	for err, want := range map[error]bool{
		io.ErrUnexpectedEOF: true, &pgconn.PgError{Code: "57P03"}: true, &pgconn.PgError{Code: "55006"}: true,
		&pgconn.PgError{Code: "28P01"}: false, &pgconn.PgError{Code: "55000"}: false,
	} {
		if _, retry := errors.AsType[*connect.RetryError](classify(err)); retry != want {
			t.Errorf("%v is retried: %t", err, retry)
		}
	}
}

func TestCheckOffset(t *testing.T) {
	cfg := configWith()
	for _, offset := range []connect.Fields{
		{}, {"lsn": connect.String("0/1")}, {"lsn": connect.Int64(1), "changes": connect.Int64(-1)}, {"lsn": connect.Int64(1), "snapshot": connect.String("no")},
	} {
		if checkOffset(cfg, connect.Position{Partition: partitionOf(cfg), Offset: offset}) == nil {
			t.Errorf("%v was accepted", offset)
		}
	}
	good := position{lsn: 7}.fields()
	if checkOffset(cfg, connect.Position{Partition: partitionOf(cfg), Offset: good}) != nil || checkOffset(cfg, connect.Position{Offset: good}) == nil {
		t.Error("only the connector's own partition is to be accepted")
	}
}

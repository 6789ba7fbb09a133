package web

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFewHandlersReadRecordsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := NewSite(Config{})
		defer site.Close()
		await := func() (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), pageTimeout)
			defer cancel()
			return (&Request{site: site}).AwaitTurn(ctx)
		}
		var done func()
		var err error
		for range maxReaders {
			if done, err = await(); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := await(); err == nil || !strings.Contains(err.Error(), "4 pages at a time") {
			t.Fatalf("a further reader got %v, want a refusal", err)
		}
		time.AfterFunc(time.Second, done)
		if _, err := await(); err != nil {
			t.Fatalf("a reader that waited for a turn got %v", err)
		}
	})
}

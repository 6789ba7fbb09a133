package web

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

func resumeAnyone(*http.Request) (auth.Identity, error) { return auth.Identity{}, nil }

func TestSessionsExpire(t *testing.T) {
	var all sessions
	began := time.Now()
	idle, busy := all.begin("User:a", resumeAnyone, began), all.begin("User:a", resumeAnyone, began)
	if all.use(idle, began.Add(61*time.Minute)) != nil {
		t.Error("a session outlasted an idle hour")
	}
	for age := time.Duration(0); age < 13*time.Hour; age += 50 * time.Minute {
		if got, want := all.use(busy, began.Add(age)) != nil, age < 12*time.Hour; got != want {
			t.Errorf("after %s of use, the session is in force: %t", age, got)
		}
	}
}

func TestSessionsAreBounded(t *testing.T) {
	var all sessions
	now := time.Now()
	begin := func(user string) string {
		now = now.Add(time.Millisecond)
		return all.begin(auth.User(user), resumeAnyone, now)
	}
	bobs, first := begin("bob"), begin("alice")
	for range maxSessionsOfUser {
		begin("alice")
	}
	if all.use(first, now) != nil || all.use(bobs, now) == nil {
		t.Error("a user's logins must displace that user's oldest, and nobody else's")
	}
	for i := range maxSessions {
		begin(strconv.Itoa(i))
	}
	if len(all.byHash) != maxSessions || all.use(bobs, now) != nil {
		t.Errorf("there are %d sessions, want the newest %d", len(all.byHash), maxSessions)
	}
}

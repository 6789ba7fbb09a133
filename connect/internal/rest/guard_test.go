package rest

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAStrangersBodyIsNotRead(t *testing.T) {
	body := strings.NewReader("[]")
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/connectors/a/tasks", body)
	r.Header.Set(signatureHeader, fmt.Sprint(time.Now().Unix(), ".00.00"))
	if _, err := (&Server{users: new(users)}).admit(httptest.NewRecorder(), r); !errors.Is(err, errUnsigned) || body.Len() != 2 {
		t.Errorf("got %v, with %d bytes unread", err, body.Len())
	}
}

package web

import (
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

// ParseOrigin is [admin.ParseOrigin] for what is typed into a form. Pages show times in UTC, and one may be
// pasted in. So a time needs no zone here, and may end after its day or its minute.
func ParseOrigin(text string) (admin.Origin, bool) {
	text = strings.TrimSuffix(text, " UTC")
	for _, rest := range []string{"", "Z", ":00Z", "T00:00:00Z"} {
		if origin, ok := admin.ParseOrigin(text+rest, time.Now()); ok {
			return origin, true
		}
	}
	return admin.Origin{}, false
}

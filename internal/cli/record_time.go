package cli

import (
	"strings"
	"time"
)

// timeLayout is RFC 3339 to the millisecond, as records are stamped.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// parseTime reads RFC 3339, and the spellings of it that date(1) and databases
// print: a space for the T, and a zone without its colon or minutes. A time
// with no zone is refused, since it could mean any of several.
func parseTime(text string) (t time.Time, err error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if t, err = time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			break
		}
	}
	return t, err
}

package javatime

import (
	"testing"
	"time"
)

func TestPatternsWriteAndRead(t *testing.T) {
	at := time.Date(2024, 2, 29, 13, 4, 5, 6e6, time.FixedZone("", -90*60))
	for pattern, want := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX":       "2024-02-29T13:04:05.006-01:30",
		"yyyyMMddHHmmssSSSZ":                 "20240229130405006-0130",
		"EEE, d MMMM yy h''mm:ss.SSSSSS a Z": "Thu, 29 February 24 1'04:05.006000 PM -0130",
	} {
		p, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if back, err := p.Parse(want); p.Format(at) != want || !back.Equal(at) {
			t.Errorf("%s: wrote %s, read %v, %v", pattern, p.Format(at), back, err)
		}
	}
	p, _ := Compile("yyyy-MM-dd")
	for _, text := range []string{"2023-02-29", "2023-02", "2023-02-01x", ""} {
		if got, err := p.Parse(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

package api

import "github.com/twmb/franz-go/pkg/kmsg"

// Row is what the tests outside the package know of an API.
type Row struct {
	Key                      kmsg.Key
	Name                     string
	MinVersion, MaxVersion   int16
	OnBrokers, OnControllers bool
}

// Rows returns the whole table, with the APIs that are not advertised.
func Rows() (rows []Row) {
	for _, e := range table() {
		rows = append(rows, Row{e.key, e.name, e.minVersion, e.maxVersion, e.on != onControllers, e.on != onBrokers})
	}
	return rows
}

package cli

import (
	"crypto/rand"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestRecordsOfUsersShowNamesAndNoKeys(t *testing.T) {
	records, err := metadata.SeedRecords([]config.UserSeed{{Name: "sam", Mechanism: config.MechanismScramSHA256, Iterations: 4096, Password: "p"}}, rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{
		"decoy_key=(hidden)",
		"user=sam mechanism=1 iterations=4096 salt=(hidden) stored_key=(hidden) server_key=(hidden)",
	} {
		if _, got := recordFields(records[i]); got.String() != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

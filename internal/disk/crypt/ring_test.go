package crypt_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

const secret = "0123456789abcdefghijklmnopqrstuv"

var encoded = base64.StdEncoding.EncodeToString([]byte(secret))

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	clean := "a=" + encoded + "\nb=" + encoded + "\n"
	want, err := crypt.ParseRing([]byte(clean))
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, text := range []string{
		wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean),
		fmt.Sprintf("# Schl\xfcssel\n\n  a = %x  # old\n\t\nb=%s\n", secret, strings.TrimRight(encoded, "=")),
	} {
		got, err := crypt.ParseRing([]byte(text))
		if must(t, err); !slices.Equal(got.Names(), want.Names()) || got.Check("a") != want.Check("a") || got.Check("b") != want.Check("b") || got.Active() != "b" {
			t.Errorf("%q is misread", text)
		}
	}
}

func TestABadKeyFileIsRefusedByLineAndNeverQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                         "no key",
		"\n" + encoded:                      "line 2: want NAME=KEY",
		"a=" + encoded[4:]:                  "line 1: want NAME=KEY",
		"a b=" + encoded:                    "line 1: a key's name",
		"=" + encoded:                       "line 1: a key's name",
		"a=" + encoded + "\r\na=" + encoded: "line 2: an earlier key",
	} {
		if _, err := crypt.ParseRing([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), encoded[8:16]) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAMissingOrWrongKeyIsRefusedWithOrWithoutTheList(t *testing.T) {
	impostor, err := crypt.ParseRing([]byte("a=" + encoded))
	must(t, err)
	for _, harm := range []func(*simdisk.Disk) error{
		func(*simdisk.Disk) error { return nil },
		func(d *simdisk.Disk) error { return d.Mount().Remove("/" + crypt.ListName) },
		func(d *simdisk.Disk) error { return d.FlipBit("/"+crypt.ListName, 0, 1) },
	} {
		sim := simdisk.New(1)
		fsys := over(sim.Mount())
		_, err := fsys.Adopt("/", ring("a"))
		must(t, err)
		must(t, disk.WriteFile(fsys, "/f", []byte("text")))
		must(t, harm(sim))
		for _, bad := range []*crypt.Ring{ring("b"), impostor} {
			fsys := crypt.New(sim.Mount(), bad, nothingPlain)
			wantError(t, fsys.Check("/"), crypt.ErrKey)
			_, err := fsys.Adopt("/", bad)
			wantError(t, err, crypt.ErrKey)
			_, err = fsys.Open("/f")
			wantError(t, err, crypt.ErrKey)
		}
		must(t, over(sim.Mount(), "a", "b").Check("/"))
	}
}

func TestAKeyThatAFullDiskCannotListIsNotUsed(t *testing.T) {
	sim := simdisk.New(1)
	fsys := over(sim.Mount())
	_, err := fsys.Adopt("/", ring("a"))
	must(t, err)
	sim.SetCapacity(sim.Used())
	active, err := fsys.Adopt("/", ring("a", "b"))
	if must(t, err); active != "a" {
		t.Fatalf("the active key is %s", active)
	}
	sim.SetCapacity(simdisk.DefaultCapacity)
	must(t, disk.WriteFile(fsys, "/f", []byte("text")))
	holds(t, over(sim.Mount(), "a"), "/f", []byte("text"))
}

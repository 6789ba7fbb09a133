package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The bounds of a SCRAM credential. Those on iterations are Kafka's.
const (
	MinScramIterations = 4096
	MaxScramIterations = 16384
	MaxScramNameBytes  = 512
	MaxScramSaltBytes  = 256
)

const seedsKey = "klamm.scram.initial.users"

// UserSettings concern the credentials that the cluster itself keeps.
type UserSettings struct {
	Seeds []UserSeed
	// TokenSecret is empty if there are no delegation tokens.
	TokenSecret string
	// TokenRenewal is how long a token lasts unless it is renewed, and TokenLife how long if it is.
	TokenRenewal, TokenLife time.Duration
	TokenSweepInterval      time.Duration
}

// UserSeed is a SCRAM credential for a cluster that has never had one.
type UserSeed struct {
	Name, Mechanism string
	Iterations      int
	// It has a Password, or a SaltedPassword and its Salt. An empty Salt is to be drawn at random.
	Password             string
	Salt, SaltedPassword []byte
}

func newUserSettings(r reader) UserSettings {
	seeds, _ := parseSeeds(r(seedsKey)) // It passed the key's check.
	return UserSettings{
		Seeds:              seeds,
		TokenSecret:        r("delegation.token.secret.key"),
		TokenRenewal:       r.millis("delegation.token.expiry.time.ms"),
		TokenLife:          r.millis("delegation.token.max.lifetime.ms"),
		TokenSweepInterval: r.millis("delegation.token.expiry.check.interval.ms"),
	}
}

var (
	seedStart = regexp.MustCompile(`^(SCRAM-SHA-256|SCRAM-SHA-512)=\[`)
	// A quoted value may hold commas and brackets.
	seedField = regexp.MustCompile(`^\s*(\w+)=(?:"([^"]*)"|([^,\]]*))([,\]])`)
)

func checkSeeds(text string) error {
	_, err := parseSeeds(text)
	return err
}

// parseSeeds reads a list of what kafka-storage takes for --add-scram. Its errors repeat none of the text.
func parseSeeds(text string) (seeds []UserSeed, _ error) {
	seen := map[[2]string]bool{}
	for text != "" {
		seed, rest, err := cutSeed(text)
		if err == nil && seen[[2]string{seed.Name, seed.Mechanism}] {
			err = errors.New("repeats the name and mechanism of an earlier one")
		}
		if err != nil {
			return nil, fmt.Errorf("user %d %w", len(seeds)+1, err)
		}
		seen[[2]string{seed.Name, seed.Mechanism}] = true
		seeds, text = append(seeds, seed), strings.TrimLeft(rest, ",; \t\r\n")
	}
	return seeds, nil
}

func cutSeed(text string) (seed UserSeed, rest string, err error) {
	errForm := errors.New("must have the form SCRAM-SHA-256=[name=NAME,password=PASSWORD], or the same with SCRAM-SHA-512")
	match := seedStart.FindStringSubmatch(text)
	if match == nil {
		return seed, "", errForm
	}
	seed, rest = UserSeed{Mechanism: match[1], Iterations: MinScramIterations}, text[len(match[0]):]
	for closed := false; !closed; {
		if match = seedField.FindStringSubmatch(rest); match == nil {
			return seed, "", errForm
		}
		if err := seed.set(match[1], match[2]+match[3]); err != nil {
			return seed, "", err
		}
		rest, closed = rest[len(match[0]):], match[4] == "]"
	}
	return seed, rest, seed.check()
}

func (s *UserSeed) set(field, value string) (err error) {
	if placeholder.MatchString(value) {
		return errors.New("has ${...}, which is not expanded; write the value itself")
	}
	switch field {
	case "name":
		s.Name = value
	case "password":
		s.Password = value
	case "iterations":
		s.Iterations, err = strconv.Atoi(value)
	case "salt":
		s.Salt, err = base64.StdEncoding.DecodeString(value)
	case "saltedpassword":
		s.SaltedPassword, err = base64.StdEncoding.DecodeString(value)
	default:
		return errors.New("has a field other than name, password, iterations, salt and saltedpassword")
	}
	if err != nil {
		return errors.New("must have iterations in digits, and salt and saltedpassword in base64")
	}
	return nil
}

func (s *UserSeed) check() error {
	switch {
	case s.Name == "" || len(s.Name) > MaxScramNameBytes:
		return fmt.Errorf("needs a name of 1 to %d bytes", MaxScramNameBytes)
	case (s.Password == "") == (len(s.SaltedPassword) == 0):
		return errors.New("needs either password or saltedpassword")
	case s.Password == "" && len(s.Salt) == 0, len(s.Salt) > MaxScramSaltBytes:
		return fmt.Errorf("needs a salt of 1 to %d bytes", MaxScramSaltBytes)
	case s.Iterations < MinScramIterations || s.Iterations > MaxScramIterations:
		return fmt.Errorf("needs %d to %d iterations", MinScramIterations, MaxScramIterations)
	}
	return nil
}

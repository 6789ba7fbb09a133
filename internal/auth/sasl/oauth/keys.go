package oauth

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxKeys    = 256
	minRSABits = 2048
	maxRSABits = 8192
	// promptPeriod keeps strangers, who can name any key, from flooding the issuer.
	promptPeriod = 5 * time.Second
)

// keySet follows an issuer's signing keys.
type keySet struct {
	source *endpoint
	logger *slog.Logger
	wake   chan struct{}
	stop   context.CancelFunc
	ended  chan struct{}

	mu   sync.Mutex
	keys []jose.JSONWebKey
	// fault is why the last reading failed.
	fault error
	// reading is closed when the reading that logins wait for ends. It is nil if there is none.
	reading  chan struct{}
	prompted time.Time
}

func followKeys(source *endpoint, cfg config.OAuth, logger *slog.Logger) (*keySet, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &keySet{source: source, logger: logger, wake: make(chan struct{}, 1), stop: stop, ended: make(chan struct{})}
	first := cfg.KeysRefresh
	if source.isFile() {
		// Unlike an issuer that is down, a bad file is a mistake in the configuration.
		if err := s.read(ctx); err != nil {
			stop()
			return nil, err
		}
	} else {
		first, s.reading = 0, make(chan struct{})
	}
	go s.run(ctx, first, cfg)
	return s, nil
}

func (s *keySet) close() {
	s.stop()
	<-s.ended
}

func (s *keySet) run(ctx context.Context, first time.Duration, cfg config.OAuth) {
	defer close(s.ended)
	timer := time.NewTimer(first)
	defer timer.Stop()
	var pause time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-s.wake:
		}
		err := s.read(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			if pause > 0 {
				s.logger.Info("read the issuer's signing keys again", "url", s.source)
			}
			pause = 0
			timer.Reset(cfg.KeysRefresh)
			continue
		case pause == 0:
			s.logger.Warn("cannot read the issuer's signing keys; keeping those last read, and trying on", "url", s.source, "error", err)
		}
		pause = nextPause(pause, cfg.KeysBackoff)
		timer.Reset(min(pause, cfg.KeysRefresh))
	}
}

// nextPause follows the pause last, which is 0 before the first.
func nextPause(last time.Duration, b config.Backoff) time.Duration {
	if last > b.Max/2 {
		return b.Max
	}
	return min(max(2*last, b.First), b.Max)
}

func (s *keySet) read(ctx context.Context) error {
	var keys []jose.JSONWebKey
	document, err := s.source.get(ctx)
	if err == nil {
		keys, err = parseKeys(document)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault = err; err == nil {
		s.keys = keys
	}
	if s.reading != nil {
		close(s.reading)
		s.reading = nil
	}
	return err
}

// parseKeys returns the keys that can check a signature. Issuers publish others too.
func parseKeys(document []byte) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New("the document is not a JSON Web Key Set")
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the key set has more than the limit of %d keys", maxKeys)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil || (key.Use != "" && key.Use != "sig") {
			continue
		}
		key = key.Public()
		if public, ok := key.Key.(*rsa.PublicKey); ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits) {
			continue
		}
		if key.Valid() {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// find returns the keys with an id, or all for an empty one. If there are none, the
// issuer may have a new key, so it waits for the set to be read again.
func (s *keySet) find(ctx context.Context, id string) ([]jose.JSONWebKey, error) {
	keys, err := s.held(id)
	if err == nil {
		return keys, nil
	}
	if reading := s.prompt(); reading != nil {
		select {
		case <-reading:
		case <-s.ended:
		case <-ctx.Done():
		}
	}
	return s.held(id)
}

func (s *keySet) held(id string) ([]jose.JSONWebKey, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []jose.JSONWebKey
	for _, key := range s.keys {
		if id == "" || key.KeyID == id {
			keys = append(keys, key)
		}
	}
	switch {
	case len(keys) > 0:
		return keys, nil
	case s.fault != nil:
		return nil, fmt.Errorf("the token's key %.100q is not known, and the issuer's keys cannot be read: %w", id, s.fault)
	}
	return nil, fmt.Errorf("the token's key %.100q is not among the issuer's signing keys", id)
}

// prompt asks for a reading, and returns nil if it is too soon for one.
func (s *keySet) prompt() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reading == nil && time.Since(s.prompted) >= promptPeriod {
		s.reading, s.prompted = make(chan struct{}), time.Now()
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	return s.reading
}

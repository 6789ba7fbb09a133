package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	maxLabelBytes = 255

	rackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	leaderSelector    = "org.apache.kafka.common.replica.LeaderSelector"
)

func checkNotZero(value string) error {
	if value == "0" {
		return errors.New("must be -1 or positive")
	}
	return nil
}

func checkLabel(value string) error {
	if len(value) > maxLabelBytes {
		return fmt.Errorf("is longer than the limit of %d bytes", maxLabelBytes)
	}
	return nil
}

func checkSelector(value string) error {
	if value != "" && value != rackAwareSelector && value != leaderSelector {
		return errors.New("there are no Java plugins here; set " + rackAwareSelector + ", or nothing to read from leaders")
	}
	return nil
}

func checkOptionalAddress(value string) error {
	if value == "" {
		return nil
	}
	_, _, err := parseAddress(value)
	return err
}

func checkHosts(value string) error {
	for _, host := range splitList(value) {
		if !isMadeOf(host, "-._") {
			return fmt.Errorf("%s must be a bare host name, as in kafka.example.com, with no scheme, port or wildcard", clip(host))
		}
	}
	return nil
}

// parseAddress splits HOST:PORT. The host may be empty, and the port 0.
func parseAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || !isHost(host) {
		return "", 0, fmt.Errorf("%s must have the form HOST:PORT, as in localhost:9092 or [::1]:9092", clip(address))
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("port %s must be a number from 0 to 65535", clip(digits))
	}
	return host, int(n), nil
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return len(host) <= maxLabelBytes && isMadeOf(host, "-_.")
}

// isMadeOf reports whether text has only ASCII letters, digits and punctuation.
func isMadeOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		letter := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
		return !letter && !strings.ContainsRune("0123456789", r) && !strings.ContainsRune(punctuation, r)
	})
}

func checkAddressLimits(value string) error {
	_, err := parseAddressLimits(value)
	return err
}

// parseAddressLimits reads IP:COUNT,... Other host names than localhost are
// refused, since resolving them would make the result depend on the moment.
func parseAddressLimits(value string) (map[netip.Addr]int, error) {
	limits := map[netip.Addr]int{}
	for _, item := range splitList(value) {
		colon := strings.LastIndex(item, ":")
		count, err := strconv.ParseUint(strings.TrimSpace(item[colon+1:]), 10, 31)
		if colon < 0 || err != nil {
			return nil, fmt.Errorf("%s must have the form IP:COUNT, as in 10.0.0.7:200", clip(item))
		}
		host := strings.Trim(item[:colon], " []")
		if strings.EqualFold(host, "localhost") {
			limits[netip.AddrFrom4([4]byte{127, 0, 0, 1})] = int(count)
			limits[netip.IPv6Loopback()] = int(count)
			continue
		}
		address, err := netip.ParseAddr(host)
		if err != nil {
			return nil, fmt.Errorf("%s must be an IP address or localhost; other names are not resolved", clip(host))
		}
		limits[address.Unmap()] = int(count)
	}
	return limits, nil
}

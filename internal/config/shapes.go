package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	maxLabelBytes = 255
	oneNodeOnly   = "this version runs a cluster of one node"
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

func checkRoles(value string) error {
	if value != "broker,controller" && value != "controller,broker" {
		return errors.New("must be broker,controller: " + oneNodeOnly)
	}
	return nil
}

func checkDataDirs(value string) error {
	switch {
	case value == "":
		return errors.New("must name a directory")
	case strings.Contains(value, ","):
		return errors.New("this version keeps its data in one directory")
	case strings.HasPrefix(value, "~"):
		return errors.New("~ is not expanded; write the path in full")
	}
	return nil
}

func checkVoters(value string) error {
	if value == "" {
		return nil
	}
	if strings.Contains(value, ",") {
		return errors.New("lists more than one voter, but " + oneNodeOnly)
	}
	_, err := parseVoter(value)
	return err
}

// parseVoter returns the id of ID@HOST:PORT.
func parseVoter(voter string) (int64, error) {
	id, address, found := strings.Cut(voter, "@")
	n, err := strconv.ParseInt(id, 10, 32)
	if !found || err != nil {
		return 0, errors.New("must have the form ID@HOST:PORT, as in 1@localhost:9093")
	}
	_, _, err = parseAddress(address)
	return n, err
}

func checkBootstrapServers(value string) error {
	if strings.Contains(value, ",") {
		return errors.New("lists more than one controller, but " + oneNodeOnly)
	}
	return checkOptionalAddress(value)
}

func checkOptionalAddress(value string) error {
	if value == "" {
		return nil
	}
	_, _, err := parseAddress(value)
	return err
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

func checkReplicas(value string) error {
	isNumber := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	isMalformed := func(item string) bool {
		partition, node, _ := strings.Cut(item, ":")
		return !isNumber(partition) || !isNumber(node)
	}
	if value != "*" && slices.ContainsFunc(splitList(value), isMalformed) {
		return errors.New("must be * or a list of PARTITION:NODE, as in 0:1,1:2")
	}
	return nil
}

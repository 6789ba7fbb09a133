package simnet

import (
	"net"
	"net/netip"
	"strconv"
)

// Linux's default range of ports for sockets that ask for none.
const (
	firstEphemeralPort = 32768
	ephemeralPorts     = 28232
)

// resolve parses host:port. An empty or wildcard host means h.
func (h *Host) resolve(addr string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case host == "" || ip.IsUnspecified():
		ip = h.ip
	case err != nil:
		return netip.AddrPort{}, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}

// freeAddr picks an unused port. It goes round the range, so that successive
// connections have different addresses.
func (h *Host) freeAddr() (netip.AddrPort, bool) {
	for range ephemeralPorts {
		port := firstEphemeralPort + h.portCursor
		h.portCursor = (h.portCursor + 1) % ephemeralPorts
		if !h.portInUse(port) {
			return netip.AddrPortFrom(h.ip, port), true
		}
	}
	return netip.AddrPort{}, false
}

func (h *Host) portInUse(port uint16) bool {
	return h.listeners[port] != nil || h.dialPorts[port] != nil
}

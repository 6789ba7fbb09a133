//go:build !linux || race

package wire

import "net"

// quickSocket has a shorter way for small reads and writes only on Linux.
type quickSocket struct{ net.Conn }

func newQuickSocket(socket net.Conn) *quickSocket { return &quickSocket{socket} }

func (*quickSocket) offer([]byte, bool) int { return 0 }

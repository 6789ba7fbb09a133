package auth

import (
	"context"
	"io"
	"log/slog"
	"net"
)

// Env is how a mechanism reaches the world outside the process, so that a simulation can stand in for it.
type Env struct {
	ReadFile func(name string) ([]byte, error)
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	// Random is safe for concurrent use.
	Random io.Reader
	Logger *slog.Logger
}

package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/klamm-io/klamm/connect/internal/herder"
	"github.com/klamm-io/klamm/internal/sleep"
)

// PutTaskConfigs implements herder.Peers.
func (s *Server) PutTaskConfigs(ctx context.Context, leader, connector string, configs []map[string]string) error {
	body, err := json.Marshal(orEmpty(configs))
	if err == nil {
		_, err = s.send(ctx, leader, &call{method: http.MethodPost, path: connectorPath(connector) + "/tasks", query: firstHop(), body: body})
	}
	return err
}

// Fence implements herder.Peers.
func (s *Server) Fence(ctx context.Context, leader, connector string) error {
	_, err := s.send(ctx, leader, &call{method: http.MethodPut, path: connectorPath(connector) + "/fence", query: firstHop()})
	return err
}

func firstHop() url.Values { return url.Values{"forward": {"true"}} }

func (s *Server) takeTaskConfigs(ctx context.Context, c *call) (reply, error) {
	if !c.fromPeer {
		return reply{}, errUnsigned
	}
	configs, err := decode[[]map[string]string](c.body, "an array of configs")
	if err != nil {
		return badRequest(err)
	}
	return reply{status: http.StatusNoContent}, c.herder.PutTaskConfigs(ctx, c.name, configs)
}

func (s *Server) takeFence(ctx context.Context, c *call) (reply, error) {
	if !c.fromPeer {
		return reply{}, errUnsigned
	}
	return reply{status: http.StatusNoContent}, c.herder.Fence(ctx, c.name)
}

// AwaitHealth returns once the herder is healthy.
func (s *Server) AwaitHealth(ctx context.Context) error {
	for h := s.herder.Load(); h.Health(ctx) != nil; {
		select {
		case <-h.Done():
			return h.Err()
		default:
			if !sleep.For(ctx, retryPause) {
				return ctx.Err()
			}
		}
	}
	s.started.Store(true)
	return nil
}

// Ensure creates a connector in a state, or gives it this config if it exists, by way of the leader.
func (s *Server) Ensure(ctx context.Context, config map[string]string, state string) error {
	ask := func(method, path string, request any) error {
		body, err := json.Marshal(request)
		if err != nil {
			return err
		}
		for {
			// Nobody waits for this answer, so it outlasts any rebalance.
			if _, err = s.dispatch(ctx, &call{method: method, path: path, query: url.Values{}, body: body}); !errors.Is(err, herder.ErrRebalancing) || !sleep.For(ctx, retryPause) {
				return err
			}
			s.logger.Warn("still trying to put a connector", "connector", config["name"], "err", err)
		}
	}
	err := ask(http.MethodPost, "/connectors", map[string]any{"name": config["name"], "config": config, "initial_state": state})
	if err != nil && s.describe(err).Code == http.StatusConflict {
		err = ask(http.MethodPut, connectorPath(config["name"])+"/config", config)
	}
	return err
}

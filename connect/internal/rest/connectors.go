package rest

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect/internal/herder"
	"github.com/klamm-io/klamm/internal/version"
)

const healthTimeout = 10 * time.Second

// orEmpty gives an empty list where JSON would have null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func (s *Server) root(_ context.Context, c *call) (reply, error) {
	commit := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(build.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.revision" }); i >= 0 {
			commit = build.Settings[i].Value
		}
	}
	return replyOK(map[string]string{"version": version.String(), "commit": commit, "kafka_cluster_id": c.herder.ClusterID()}, nil)
}

func (s *Server) health(ctx context.Context, _ *call) (reply, error) {
	answer := func(code int, status, message string) (reply, error) {
		return reply{status: code, body: map[string]string{"status": status, "message": s.settings.Secrets.Scrub(message)}}, nil
	}
	if !s.started.Load() {
		return answer(http.StatusServiceUnavailable, "starting", "Worker is still starting up.")
	}
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	if err := s.herder.Load().Health(ctx); err != nil {
		return answer(http.StatusInternalServerError, "unhealthy", "Worker cannot handle requests: "+err.Error())
	}
	return answer(http.StatusOK, "healthy", "Worker has completed startup and is ready to handle requests.")
}

func (s *Server) list(ctx context.Context, c *call) (reply, error) {
	names := c.herder.Connectors(ctx)
	if !c.query.Has("expand") {
		return replyOK(orEmpty(names), nil)
	}
	type expansion struct {
		Status *herder.ConnectorStatus `json:"status,omitempty"`
		Info   *herder.ConnectorInfo   `json:"info,omitempty"`
	}
	wanted, all := strings.Split(strings.Join(c.query["expand"], ","), ","), map[string]expansion{}
	for _, name := range names {
		var e expansion
		var statusErr, infoErr error
		if slices.Contains(wanted, "status") {
			e.Status = new(herder.ConnectorStatus)
			*e.Status, statusErr = c.herder.Status(ctx, name)
		}
		if slices.Contains(wanted, "info") {
			e.Info = new(herder.ConnectorInfo)
			*e.Info, infoErr = c.herder.Info(ctx, name)
		}
		if err := errors.Join(statusErr, infoErr); err == nil {
			all[name] = e
		} else if !errors.Is(err, herder.ErrNotFound) { // Otherwise it was deleted meanwhile.
			return reply{}, err
		}
	}
	return replyOK(all, nil)
}

func created(info herder.ConnectorInfo, err error) (reply, error) {
	return reply{status: http.StatusCreated, body: info, location: connectorPath(info.Name)}, err
}

func (s *Server) create(ctx context.Context, c *call) (reply, error) {
	config, state, err := parseCreate(c.body)
	if err != nil {
		return badRequest(err)
	}
	return created(c.herder.Create(ctx, config["name"], config, herder.Target(state)))
}

func (s *Server) put(ctx context.Context, c *call) (reply, error) {
	config, err := parseConfig(c.body)
	if err != nil {
		return badRequest(err)
	}
	info, isNew, err := c.herder.Put(ctx, c.name, config)
	if isNew {
		return created(info, err)
	}
	return replyOK(info, err)
}

func (s *Server) patch(ctx context.Context, c *call) (reply, error) {
	patch, err := parsePatch(c.body)
	if err != nil {
		return badRequest(err)
	}
	return replyOK(c.herder.Patch(ctx, c.name, patch))
}

func (s *Server) info(ctx context.Context, c *call) (reply, error) {
	return replyOK(c.herder.Info(ctx, c.name))
}

func (s *Server) config(ctx context.Context, c *call) (reply, error) {
	info, err := c.herder.Info(ctx, c.name)
	return replyOK(info.Config, err)
}

func (s *Server) status(ctx context.Context, c *call) (reply, error) {
	return replyOK(c.herder.Status(ctx, c.name))
}

func (s *Server) remove(ctx context.Context, c *call) (reply, error) {
	return reply{status: http.StatusNoContent}, c.herder.Delete(ctx, c.name)
}

func setTarget(target herder.Target, status int) handler {
	return func(_ *Server, ctx context.Context, c *call) (reply, error) {
		return reply{status: status}, c.herder.SetTarget(ctx, c.name, target)
	}
}

func (s *Server) restart(ctx context.Context, c *call) (reply, error) {
	includeTasks, onlyFailed := c.flag("includeTasks", false), c.flag("onlyFailed", false)
	status, err := c.herder.Restart(ctx, c.name, includeTasks, onlyFailed)
	if !includeTasks && !onlyFailed {
		return reply{status: http.StatusNoContent}, err
	}
	return reply{status: http.StatusAccepted, body: status}, err
}

func (s *Server) tasks(ctx context.Context, c *call) (reply, error) {
	tasks, err := c.herder.TaskConfigs(ctx, c.name)
	return replyOK(orEmpty(tasks), err)
}

func (c *call) taskID() (herder.TaskID, error) {
	task, err := strconv.Atoi(c.task)
	if err != nil || task < 0 {
		return herder.TaskID{}, failure(http.StatusNotFound, "Tasks have numbers from 0, and %q is none", c.task)
	}
	return herder.TaskID{Connector: c.name, Task: task}, nil
}

func (s *Server) taskStatus(ctx context.Context, c *call) (reply, error) {
	id, err := c.taskID()
	if err != nil {
		return reply{}, err
	}
	return replyOK(c.herder.TaskStatus(ctx, id))
}

func (s *Server) restartTask(ctx context.Context, c *call) (reply, error) {
	id, err := c.taskID()
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusNoContent}, c.herder.RestartTask(ctx, id)
}

var errNoTracking = failure(http.StatusForbidden, "Topic tracking is disabled.")

func (s *Server) topics(ctx context.Context, c *call) (reply, error) {
	if !s.settings.TopicTracking {
		return reply{}, errNoTracking
	}
	topics, err := c.herder.Topics(ctx, c.name)
	return replyOK(map[string]map[string][]string{c.name: {"topics": orEmpty(topics)}}, err)
}

func (s *Server) resetTopics(ctx context.Context, c *call) (reply, error) {
	switch {
	case !s.settings.TopicTracking:
		return reply{}, errNoTracking
	case !s.settings.TopicTrackingReset:
		return reply{}, failure(http.StatusForbidden, "Topic tracking reset is disabled.")
	}
	return reply{status: http.StatusAccepted}, c.herder.ResetTopics(ctx, c.name)
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/doctor"
)

type doctorReport struct {
	Healthy  bool             `json:"healthy"`
	Findings []doctor.Finding `json:"findings"`
}

func newDoctorCommand() *cobra.Command {
	var flags adminFlags
	var metrics []string
	cmd := &cobra.Command{
		Use:        "doctor",
		SuggestFor: []string{"check", "diagnose", "health", "ping"},
		Short:      "Find out why clients fail or a cluster is unwell, and how to mend it",
		Long: `Connect as a client would, step by step, and say what is wrong and how to mend it:
the address, TLS and the login; each broker's advertised address; the quorum,
partitions, disks, limits on open files and hanging transactions.

Run it where the client runs, with the client's settings. It changes nothing.
What the ACLs do not let you see is skipped. The exit code is 1 if there is a problem.`,
		Example: `  klamm doctor
  klamm doctor -b kafka-1:9093 --command-config client.properties
  klamm doctor --metrics localhost:9080 --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := doctorConfig(cmd, &flags.clusterFlags, metrics)
			if err != nil {
				return err
			}
			var report doctorReport
			counts, out := map[doctor.Status]int{}, cmd.OutOrStdout()
			config.Found = func(f doctor.Finding) {
				counts[f.Status]++
				if report.Findings = append(report.Findings, f); !flags.json {
					writeFinding(out, f)
				}
			}
			if doctor.Examine(cmd.Context(), config); cmd.Context().Err() != nil {
				return cmd.Context().Err()
			}
			tally := fmt.Sprintf("%s and %s; skipped %s",
				counted(counts[doctor.Problem], "problem"), counted(counts[doctor.Warning], "warning"), counted(counts[doctor.Skipped], "check"))
			if report.Healthy = counts[doctor.Problem] == 0; flags.json {
				err = writeJSON(out, report)
			} else if report.Healthy {
				_, err = fmt.Fprintf(out, "\nFound %s.\n", tally)
			}
			// Even a reader that left early must not take this for success.
			if !report.Healthy {
				return fmt.Errorf("found %s", tally)
			}
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().StringSliceVar(&metrics, "metrics", nil, "check open files by the metrics at these `addresses` of nodes, or on standard input for -")
	return cmd
}

func doctorConfig(cmd *cobra.Command, flags *clusterFlags, metrics []string) (c doctor.Config, err error) {
	for _, address := range metrics {
		if address == "-" {
			c.MetricsText = cmd.InOrStdin()
			continue
		}
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
			return c, usagef("--metrics takes host:port or a URL without credentials, such as https://kafka-1:9080/metrics")
		}
		u.Path = cmp.Or(strings.TrimSuffix(u.Path, "/"), "/metrics")
		c.Metrics = append(c.Metrics, u.String())
	}
	if c.MetricsText != nil && (flags.security.password.path == "-" || isTerminal(cmd.InOrStdin())) {
		return c, usagef("--metrics - needs standard input to itself, from a pipe or a file")
	}
	access, seeds, err := flags.resolve()
	if err != nil {
		return c, err
	}
	for _, seed := range seeds {
		host, port, err := net.SplitHostPort(seed)
		if err != nil {
			host, port = strings.Trim(seed, "[]"), "9092" // As the other commands take it.
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return c, usagef("--brokers takes host:port with a port up to 65535, not %q", seed)
		}
		c.Brokers = append(c.Brokers, net.JoinHostPort(host, port))
	}
	c.Client, c.Env, c.Login, c.Timeout, c.Flags = access.client, access.env, access.login, flags.timeout, flags.security.repeat()
	return c, nil
}

// writeFinding pads by hand, since each line is shown before the next is known.
func writeFinding(w io.Writer, f doctor.Finding) {
	status := string(f.Status)
	if f.Status == doctor.Problem || f.Status == doctor.Warning {
		status = strings.ToUpper(status)
	}
	notef(w, "%-8s %-13s %s", status, f.Check, escape(f.Text))
	if f.Remedy != "" {
		notef(w, "%-22s %s", "", escape(f.Remedy))
	}
}

package kubelet

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// StopTimeAnnotation gives the time that a pod takes to stop, if its grace period allows that much.
const StopTimeAnnotation = "lab.cleanslate.dev/stop-time"

func isStopping(pod *corev1.Pod) bool {
	needs, _ := time.ParseDuration(pod.Annotations[StopTimeAnnotation]) // with none, it stops at once
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second

	return time.Now().Before(pod.DeletionTimestamp.Add(min(needs, grace) - grace))
}

// play takes a pod that is meant to end through its first container's script.
func (k *Kubelet) play(ctx context.Context, pod *corev1.Pod) error {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return nil
	}

	log, phase := perform(pod.Spec.Containers[0], time.Since(pod.Status.StartTime.Time))

	k.mu.Lock()
	k.logs[pod.Namespace+"/"+pod.Name] = log
	k.mu.Unlock()

	if phase == corev1.PodRunning {
		return errors.New("it sleeps")
	}

	return k.report(ctx, pod, phase)
}

// perform says how far a container's command has come after some time. Nothing is run: of a shell's words it knows echo,
// sleep, exit and false, and any other succeeds in silence.
func perform(container corev1.Container, elapsed time.Duration) (log string, phase corev1.PodPhase) {
	words := slices.Concat(container.Command, container.Args)
	if i := slices.Index(words, "-c"); i >= 0 {
		words = words[i+1:]
	}

	env := map[string]string{}
	for _, variable := range container.Env {
		env[variable.Name] = strings.ReplaceAll(variable.Value, "$$", "$")
	}

	for statement := range strings.Lines(strings.NewReplacer(";", "\n", "&&", "\n").Replace(strings.Join(words, " "))) {
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(statement), " "); verb {
		case "echo":
			log += os.Expand(strings.Trim(rest, `"'`), func(name string) string { return env[name] }) + "\n"
		case "sleep":
			seconds, err := strconv.ParseFloat(rest, 64)
			if err != nil || seconds > elapsed.Seconds() {
				return log, corev1.PodRunning
			}

			elapsed -= time.Duration(seconds * float64(time.Second))
		case "exit", "false":
			if rest == "0" {
				return log, corev1.PodSucceeded
			}

			return log, corev1.PodFailed
		}
	}

	return log, corev1.PodSucceeded
}

# shellcheck shell=bash
# A one-node Slurm on loopback, for tests/workflows. Source this file as root on Debian, then:
#   trap stop_slurm EXIT; start_slurm DIR

slurm_pids=()

start_slurm() {
    local dir package missing=()
    mkdir -p "$1"
    dir=$(realpath "$1")
    for package in munge slurmctld slurmd slurm-client; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" || return
    fi

    # Without this variable, every Slurm command looks for a controller in DNS.
    export SLURM_CONF=$dir/slurm.conf
    mkdir -p "$dir"/{bin,state,spool}
    _slurm_configuration "$dir" >"$SLURM_CONF"
    # Snakemake's plugin clears SLURM_CONF before it calls srun.
    printf '#!/bin/bash\nSLURM_CONF=%q exec /usr/bin/srun "$@"\n' "$SLURM_CONF" >"$dir/bin/srun"
    chmod +x "$dir/bin/srun"
    export PATH=$dir/bin:$PATH
    (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")

    # --force: DIR need not be open to other users, since all runs as root.
    _slurm_daemon "$dir" munged --foreground --force --socket="$dir/munge.socket" --key-file="$dir/munge.key" \
        --pid-file="$dir/munged.pid" --seed-file="$dir/munged.seed"
    _slurm_await "$dir" test -S "$dir/munge.socket" || return
    _slurm_daemon "$dir" slurmctld -D -c -i
    _slurm_daemon "$dir" slurmd -D -c -N node
    _slurm_await "$dir" _slurm_is_idle
}

stop_slurm() {
    local index pid tick
    ((${#slurm_pids[@]})) || return 0
    # Job steps would outlive slurmd.
    if ((${#slurm_pids[@]} == 3)) && kill -0 "${slurm_pids[1]}" 2>/dev/null; then
        timeout 10 scancel --partition=main || true
        for ((tick = 0; tick < 50; tick++)); do
            [[ $(timeout 5 squeue --noheader) ]] || break
            sleep 0.2
        done
    fi
    for ((index = ${#slurm_pids[@]} - 1; index >= 0; index--)); do
        pid=${slurm_pids[index]}
        kill "$pid" 2>/dev/null || continue
        timeout 10 tail --pid="$pid" --sleep-interval=0.1 -f /dev/null || kill -KILL "$pid" || true
        wait "$pid" || true
    done
    slurm_pids=()
    PATH=${PATH/"${SLURM_CONF%/*}/bin:"/}
    unset SLURM_CONF
}

# slurmctld, slurmd and srun listen on the address of the host's name, so they get a namespace where
# that name is localhost.
_slurm_daemon() {
    local dir=$1 name=$2
    shift 2
    unshare --uts sh -c 'hostname localhost && exec "$@"' sh "/usr/sbin/$name" "$@" \
        </dev/null >"$dir/$name.log" 2>&1 &
    slurm_pids+=($!)
}

_slurm_is_idle() {
    [[ $(timeout 5 sinfo --noheader --format=%T 2>/dev/null) == idle ]]
}

_slurm_await() {
    local dir=$1 deadline=$((SECONDS + 60)) pid
    shift
    until "$@"; do
        for pid in "${slurm_pids[@]}"; do
            kill -0 "$pid" 2>/dev/null || deadline=0
        done
        if ((SECONDS >= deadline)); then
            echo "Slurm did not start." >&2
            tail -n 20 "$dir"/*.log >&2
            stop_slurm
            return 1
        fi
        sleep 0.2
    done
}

_slurm_configuration() {
    cat <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$1/munge.socket
StateSaveLocation=$1/state
SlurmdSpoolDir=$1/spool
SlurmctldPidFile=$1/slurmctld.pid
SlurmdPidFile=$1/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
KillWait=5
ReturnToService=2
# A nominal size, so that no test waits for another's jobs.
SlurmdParameters=config_overrides
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=main Nodes=node Default=YES State=UP
CONF
}

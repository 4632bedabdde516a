// Tells the server when a participant's page is closed or hidden, so a full study can replace them.

export function reportPresence(session) {
  const report = () => session.report("/presence", { present: !document.hidden });
  document.addEventListener("visibilitychange", report, { signal: session.signal });
  report();
}

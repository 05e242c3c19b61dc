// Tells the desk the browser's time zone. A page that was written for another zone is loaded again, once.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `tdtstream-browser-zone=${zone}`;
const isSet = () => document.cookie.split("; ").includes(cookie);

if (zone && !isSet()) {
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (isSet() && document.body.dataset.zone !== zone) location.reload();
}

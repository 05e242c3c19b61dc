// A secret that is shown once is selected, and can be copied with a button.
const button = document.querySelector("[data-copy]");
const field = document.getElementById(button.dataset.copy);
field.select();
button.hidden = !navigator.clipboard;
button.addEventListener("click", async () => {
  await navigator.clipboard.writeText(field.value);
  button.textContent = "Copied";
});

// Reloading must not send the form again, which would make another secret.
history.replaceState(null, "", `/${location.pathname.split("/")[1]}`);

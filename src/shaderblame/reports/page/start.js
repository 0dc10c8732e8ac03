showFindings();
showOverview();
showNavigation();
addCauses();
showFilters();
viewers.push(showMatrix);
addEventListener("popstate", arrive);
arrive();
